#include "node/replication/leader.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace bloomery::node {
namespace {

ShardTime time_of_last_entry(const Core& core) {
  const LogIndex last = core.log.last().index;
  return last > core.applied() ? core.log.at(last)->time : core.state().time();
}

}  // namespace

Leader::Leader(Core& core, NodeId predecessor, Payload first_entry)
    : took_office_(core.context.clock.now()),
      time_at_office_(time_of_last_entry(core)),
      epoch_start_(core.log.last().index + 1),
      invite_not_before_(core.context.awake + timing::probation),
      in_sync_(core) {
  // The silence that unseated the old leader counts toward dropping it from the set.
  if (const auto heard = core.grants.last_to(predecessor); heard && core.record.includes(predecessor)) {
    followers_.try_emplace(predecessor, core, predecessor, epoch_start_,
                           core.context.awake - (took_office_ - *heard));
  }
  match_feeds_to_peers(core);
  propose(core, std::move(first_entry), {});
  loss_ = core.history().loss;
}

LogIndex Leader::propose(Core& core, Payload payload, Reservation memory) const {
  const LogPosition position{core.record.epoch, core.log.last().index + 1};
  const ProtocolVersion version =
      core.context.view->version == oldest_version ? 0 : core.context.view->version;
  core.log.append(
      std::make_shared<const Entry>(Entry{position, time(core), memory, std::move(payload), version}));
  return position.index;
}

bool Leader::serves(const Core& core) const {
  if (!established_ || core.applied() < epoch_start_) return false;
  if (required().empty()) return true;
  const Instant now = core.context.clock.now();
  return std::ranges::all_of(required(), [&](NodeId node) { return followers_.at(node).grants_lease(now); });
}

ShardTime Leader::time(const Core& core) const {
  return time_at_office_ + (core.context.clock.now() - took_office_);
}

std::optional<DiskShortage> Leader::shortage(const Core& core) const {
  for (const NodeId node : required()) {
    if (const auto& theirs = followers_.at(node).condition().shortage) return theirs;
  }
  return core.context.condition.shortage;
}

bool Leader::exhausted(const Core& core) const {
  return core.context.memory.exhausted() || std::ranges::any_of(required(), [&](NodeId node) {
           return followers_.at(node).exhausted(core.context);
         });
}

bool Leader::majority_has_space(const Core& core) const {
  const auto has_space = [&](NodeId node) {
    if (node == core.context.self) return !core.context.condition.shortage;
    const FollowerProgress& progress = followers_.at(node);
    return !progress.condition().shortage && !progress.failing(core.context);
  };
  return std::ranges::count_if(core.record.in_sync, has_space) >= core.context.view->majority();
}

std::optional<NodeId> Leader::heir(const Core& core) const {
  const ThreadContext& context = core.context;
  const auto fit = [&](NodeId node) {
    if (node == context.self || !core.record.includes(node)) return false;
    const FollowerProgress& progress = followers_.at(node);
    return progress.standing() == Standing::whole && progress.condition().fine() &&
           !progress.failing(context);
  };
  if (!context.condition.fine()) {
    for (const auto* nodes : {&core.target(), &core.record.in_sync}) {
      if (const auto found = std::ranges::find_if(*nodes, fit); found != nodes->end()) return *found;
    }
    return std::nullopt;
  }
  // A new leader would begin a snapshot anew.
  if (std::ranges::any_of(followers_,
                          [](const auto& progress) { return progress.second.sending_snapshot(); }))
    return {};
  for (const NodeId node : core.target()) {
    if (fit(node) && followers_.at(node).steady(context)) return node;
    if (core.targets(context.self) || !core.record.includes(node)) break;
  }
  return std::nullopt;
}

void Leader::on_ack(Core& core, NodeId from, const message::Appended& ack) {
  const auto found = followers_.find(from);
  if (found == followers_.end()) return;
  const std::uint64_t session = found->second.session();
  found->second.on_ack(core, ack);
  // So that the mark leaves behind any copy that was made while the follower was stopped (R17).
  if (session != 0 && found->second.session() != session) propose(core, {}, {});
}

void Leader::on_chunk_stored(const Core& core, NodeId from, const message::ChunkStored& stored) {
  if (const auto found = followers_.find(from); found != followers_.end())
    found->second.on_chunk_stored(core, stored);
}

void Leader::on_reserved(const Core& core, NodeId from, const message::Reserved& reserved) {
  if (const auto found = followers_.find(from); found != followers_.end())
    found->second.on_reserved(core, reserved);
}

void Leader::on_log_read(Core& core, std::uint64_t serial, const outcome::LogRead& read) {
  for (auto& [node, progress] : followers_) progress.on_log_read(core, serial, read, news(core));
}

void Leader::on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read) {
  for (auto& [node, progress] : followers_) progress.on_snapshot_read(serial, read);
}

void Leader::on_swap(const Core& core, std::uint64_t serial, SwapOutcome outcome) {
  in_sync_.on_swap(core, serial, outcome);
}

void Leader::on_record(const Core& core) {
  in_sync_.on_record(core);
  match_feeds_to_peers(core);
}

void Leader::on_tick(Core& core) {
  const ThreadContext& context = core.context;
  match_feeds_to_peers(core);
  for (auto& [node, progress] : followers_) progress.on_tick(core);
  stuck_ = judge_stuck(core);
  if (!established_) return;
  in_sync_.steer(core, followers_, std::max(core.log.commit(), epoch_start_));
  if (context.awake < invite_not_before_ && (context.condition.fine() || !context.heartbeat_due)) return;
  if (const std::optional<NodeId> node = heir(core)) {
    core.send(*node, message::TakeOver{});
    invite_not_before_ = context.awake + timing::retry;
  }
}

void Leader::advance_commit(Core& core) {
  established_ = established_ || core.grants.all_lapsed(core.context.clock.now());
  LogIndex everywhere = core.log.synced();
  for (const NodeId node : required()) everywhere = std::min(everywhere, followers_.at(node).acknowledged());
  if (everywhere >= epoch_start_) core.log.commit_through(everywhere);
}

void Leader::flush(Core& core) {
  shed_log(core);
  if (followers_.empty()) return;
  const message::Append common = news(core);
  for (auto& [node, progress] : followers_) progress.flush(core, common, required().contains(node));
}

void Leader::match_feeds_to_peers(const Core& core) {
  const auto add = [&](NodeId node) {
    if (node != core.context.self)
      followers_.try_emplace(node, core, node, core.log.last().index + 1, core.context.awake);
  };
  std::ranges::for_each(required(), add);
  std::ranges::for_each(core.target(), add);
  std::erase_if(followers_, [&](const auto& progress) {
    return !required().contains(progress.first) && !core.targets(progress.first);
  });
}

bool Leader::judge_stuck(const Core& core) const {
  const ThreadContext& context = core.context;
  if (core.log_stalled() || core.applying_stalled()) return true;
  if (!in_sync_.blocked(core, followers_)) return false;
  const auto heard = std::ranges::count_if(
      followers_, [&](const auto& progress) { return !progress.second.silent(context); });
  return heard + 1 < context.view->majority() || in_sync_.cannot_swap(context);
}

LogIndex Leader::keep_after(const Core& core) const {
  LogIndex index = core.log.commit();
  for (const auto& [node, progress] : followers_) {
    // If the filter that it cannot afford is dropped, only a snapshot gets it past that entry.
    if (!progress.awaits_memory(core.context)) index = std::min(index, progress.match());
  }
  return index;
}

message::Append Leader::news(const Core& core) const {
  return {.commit = core.log.commit(),
          .keep_after = keep_after(core),
          .sent_at = core.context.clock.now(),
          .established = established_,
          .stuck = stuck_,
          .loss = loss_};
}

void Leader::shed_log(Core& core) const {
  const Tuning& tuning = core.context.tuning;
  LogIndex unwanted = core.applied();
  bool catching_up = false;
  for (const auto& [node, progress] : followers_) {
    const bool near = progress.streaming() && progress.next() >= core.log.first_held() &&
                      core.log.bytes_after(progress.next() - 1) <= tuning.tail_bytes;
    if (near) unwanted = std::min(unwanted, progress.next() - 1);
    catching_up = catching_up || progress.sending_snapshot() ||
                  (progress.streaming() && !required().contains(node) && progress.condition().fine());
  }
  core.log.release_through(unwanted);
  core.checkpoints.trim(core, keep_after(core),
                        catching_up ? tuning.catch_up_log_bytes : tuning.absent_log_bytes);
}

}  // namespace bloomery::node
