#include "node/replication/leader.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace bloomery::node {
namespace {

ShardTime time_of_last_entry(const Core& core) {
  const LogIndex last = core.log.last().index;
  return last > core.applied() ? core.log.at(last)->time : core.state().contents().time;
}

}  // namespace

Leader::Leader(Core& core, NodeId predecessor, Command first_entry)
    : took_office_(core.site.clock.now()),
      time_at_office_(time_of_last_entry(core)),
      epoch_start_(core.log.last().index + 1),
      invite_not_before_(core.site.awake + timing::probation),
      roster_(core) {
  // The silence that unseated the old leader counts toward dropping it from the set.
  if (const auto heard = core.grants.last_to(predecessor); heard && core.record.includes(predecessor)) {
    feeds_.try_emplace(predecessor, core, predecessor, epoch_start_,
                       core.site.awake - (took_office_ - *heard));
  }
  match_feeds_to_peers(core);
  propose(core, std::move(first_entry), {});
  loss_ = core.history().loss;
}

LogIndex Leader::propose(Core& core, Command command, Reservation memory) const {
  const LogPosition position{core.record.epoch, core.log.last().index + 1};
  const ProtocolVersion version = core.site.view->version == oldest_version ? 0 : core.site.view->version;
  core.log.append(
      std::make_shared<const Entry>(Entry{position, time(core), memory, std::move(command), version}));
  return position.index;
}

bool Leader::serves(const Core& core) const {
  if (!established_ || core.applied() < epoch_start_) return false;
  if (required().empty()) return true;
  const Instant now = core.site.clock.now();
  return std::ranges::all_of(required(), [&](NodeId node) { return feeds_.at(node).grants_lease(now); });
}

ShardTime Leader::time(const Core& core) const {
  return time_at_office_ + (core.site.clock.now() - took_office_);
}

std::optional<DiskShortage> Leader::shortage(const Core& core) const {
  for (const NodeId node : required()) {
    if (const auto& theirs = feeds_.at(node).condition().shortage) return theirs;
  }
  return core.site.condition.shortage;
}

bool Leader::exhausted(const Core& core) const {
  return core.site.memory.exhausted() ||
         std::ranges::any_of(required(), [&](NodeId node) { return feeds_.at(node).exhausted(core.site); });
}

bool Leader::majority_has_space(const Core& core) const {
  const auto has_space = [&](NodeId node) {
    if (node == core.site.self) return !core.site.condition.shortage;
    const Feed& feed = feeds_.at(node);
    return !feed.condition().shortage && !feed.failing(core.site);
  };
  return std::ranges::count_if(core.record.in_sync, has_space) >= core.site.view->majority();
}

std::optional<NodeId> Leader::heir(const Core& core) const {
  const Site& site = core.site;
  const auto fit = [&](NodeId node) {
    if (node == site.self || !core.record.includes(node)) return false;
    const Feed& feed = feeds_.at(node);
    return feed.standing() == Standing::whole && feed.condition().fine() && !feed.failing(site);
  };
  if (!site.condition.fine()) {
    for (const auto* nodes : {&core.target(), &core.record.in_sync}) {
      if (const auto found = std::ranges::find_if(*nodes, fit); found != nodes->end()) return *found;
    }
    return std::nullopt;
  }
  // A new leader would begin a snapshot anew.
  if (std::ranges::any_of(feeds_, [](const auto& feed) { return feed.second.sending_snapshot(); })) return {};
  for (const NodeId node : core.target()) {
    if (fit(node) && feeds_.at(node).steady(site)) return node;
    if (core.targets(site.self) || !core.record.includes(node)) break;
  }
  return std::nullopt;
}

void Leader::on_ack(Core& core, NodeId from, const message::Appended& ack) {
  const auto found = feeds_.find(from);
  if (found == feeds_.end()) return;
  const std::uint64_t session = found->second.session();
  found->second.on_ack(core, ack);
  // So that the mark leaves behind any copy that was made while the follower was stopped (R17).
  if (session != 0 && found->second.session() != session) propose(core, command::Pass{}, {});
}

void Leader::on_chunk_stored(const Core& core, NodeId from, const message::ChunkStored& stored) {
  if (const auto found = feeds_.find(from); found != feeds_.end())
    found->second.on_chunk_stored(core, stored);
}

void Leader::on_reserved(const Core& core, NodeId from, const message::Reserved& reserved) {
  if (const auto found = feeds_.find(from); found != feeds_.end()) found->second.on_reserved(core, reserved);
}

void Leader::on_log_read(Core& core, std::uint64_t serial, const outcome::LogRead& read) {
  for (auto& [node, feed] : feeds_) feed.on_log_read(core, serial, read, news(core));
}

void Leader::on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read) {
  for (auto& [node, feed] : feeds_) feed.on_snapshot_read(serial, read);
}

void Leader::on_swap(const Core& core, std::uint64_t serial, SwapOutcome outcome) {
  roster_.on_swap(core, serial, outcome);
}

void Leader::on_record(const Core& core) {
  roster_.on_record(core);
  match_feeds_to_peers(core);
}

void Leader::on_tick(Core& core) {
  const Site& site = core.site;
  match_feeds_to_peers(core);
  for (auto& [node, feed] : feeds_) feed.on_tick(core);
  stuck_ = judge_stuck(core);
  if (!established_) return;
  roster_.steer(core, feeds_, std::max(core.log.commit(), epoch_start_));
  if (site.awake < invite_not_before_ && (site.condition.fine() || !site.heartbeat_due)) return;
  if (const std::optional<NodeId> node = heir(core)) {
    core.send(*node, message::TakeOver{});
    invite_not_before_ = site.awake + timing::retry;
  }
}

void Leader::advance_commit(Core& core) {
  established_ = established_ || core.grants.all_lapsed(core.site.clock.now());
  LogIndex everywhere = core.log.synced();
  for (const NodeId node : required()) everywhere = std::min(everywhere, feeds_.at(node).acknowledged());
  if (everywhere >= epoch_start_) core.log.commit_through(everywhere);
}

void Leader::flush(Core& core) {
  shed_log(core);
  if (feeds_.empty()) return;
  const message::Append common = news(core);
  for (auto& [node, feed] : feeds_) feed.flush(core, common, required().contains(node));
}

void Leader::match_feeds_to_peers(const Core& core) {
  const auto add = [&](NodeId node) {
    if (node != core.site.self)
      feeds_.try_emplace(node, core, node, core.log.last().index + 1, core.site.awake);
  };
  std::ranges::for_each(required(), add);
  std::ranges::for_each(core.target(), add);
  std::erase_if(feeds_, [&](const auto& feed) {
    return !required().contains(feed.first) && !core.targets(feed.first);
  });
}

bool Leader::judge_stuck(const Core& core) const {
  const Site& site = core.site;
  if (core.log_stalled() || core.applying_stalled()) return true;
  if (!roster_.blocked(core, feeds_)) return false;
  const auto heard =
      std::ranges::count_if(feeds_, [&](const auto& feed) { return !feed.second.silent(site); });
  return heard + 1 < site.view->majority() || roster_.cannot_swap(site);
}

LogIndex Leader::keep_after(const Core& core) const {
  LogIndex index = core.log.commit();
  for (const auto& [node, feed] : feeds_) {
    // If the filter that it cannot afford is dropped, only a snapshot gets it past that entry.
    if (!feed.awaits_memory(core.site)) index = std::min(index, feed.match());
  }
  return index;
}

message::Append Leader::news(const Core& core) const {
  return {.commit = core.log.commit(),
          .keep_after = keep_after(core),
          .sent_at = core.site.clock.now(),
          .established = established_,
          .stuck = stuck_,
          .loss = loss_};
}

void Leader::shed_log(Core& core) const {
  const Tuning& tuning = core.site.tuning;
  LogIndex unwanted = core.applied();
  bool catching_up = false;
  for (const auto& [node, feed] : feeds_) {
    const bool near = feed.streaming() && feed.next() >= core.log.first_held() &&
                      core.log.bytes_after(feed.next() - 1) <= tuning.tail_bytes;
    if (near) unwanted = std::min(unwanted, feed.next() - 1);
    catching_up = catching_up || feed.sending_snapshot() ||
                  (feed.streaming() && !required().contains(node) && feed.condition().fine());
  }
  core.log.release_through(unwanted);
  core.checkpoints.trim(core, keep_after(core),
                        catching_up ? tuning.catch_up_log_bytes : tuning.absent_log_bytes);
}

}  // namespace bloomery::node
