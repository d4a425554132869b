#include "node/replication/leader.hpp"

#include <algorithm>
#include <memory>
#include <utility>

namespace bloomery::node {

Leader::Leader(const Group& group, Log& log, const StateMachine& machine, const GrantedLeases& leases,
               NodeId predecessor, Payload first_entry)
    : group_(group),
      log_(log),
      machine_(machine),
      leases_(leases),
      elected_at_(context_.time.now()),
      time_when_elected_(log.last().index > machine.applied().index ? log.at(log.last().index)->time
                                                                    : machine.time()),
      epoch_start_(log_.last().index + 1),
      transfer_not_before_(context_.time.awake() + timing::probation) {
  // The silence that deposed the old leader counts toward dropping it from the set.
  if (const auto heard = leases_.last_to(predecessor); heard && group_.record().includes(predecessor)) {
    followers_.try_emplace(predecessor, group_, log_, predecessor, epoch_start_,
                           context_.time.awake() - (elected_at_ - *heard));
  }
  track_followers();
  propose(std::move(first_entry), {});
  loss_ = log_.history().loss;
}

LogIndex Leader::propose(Payload payload, Reservation memory) const {
  const LogPosition position{group_.record().epoch, log_.last().index + 1};
  const ProtocolVersion version = context_.view->version == oldest_version ? 0 : context_.view->version;
  const UnixTime wall_time = version == 0 ? UnixTime{} : context_.time.unix_time();
  log_.append(
      std::make_shared<const Entry>(Entry{position, time(), memory, std::move(payload), version, wall_time}));
  return position.index;
}

bool Leader::serves() const {
  if (!established_ || machine_.applied().index < epoch_start_) return false;
  if (required().empty()) return true;
  const Instant now = context_.time.now();
  return std::ranges::all_of(required(), [&](NodeId node) { return followers_.at(node).grants_lease(now); });
}

ShardTime Leader::time() const { return time_when_elected_ + (context_.time.now() - elected_at_); }

std::optional<DiskShortage> Leader::shortage() const {
  for (const NodeId node : required()) {
    if (const auto& theirs = followers_.at(node).condition().shortage) return theirs;
  }
  return context_.condition.shortage;
}

bool Leader::follower_exhausted() const {
  return std::ranges::any_of(required(), [&](NodeId node) { return followers_.at(node).exhausted(); });
}

LogIndex Leader::lag() const {
  LogIndex slowest = log_.last().index;
  for (const NodeId node : required()) slowest = std::min(slowest, followers_.at(node).match());
  return log_.last().index - slowest;
}

bool Leader::majority_has_space() const {
  const auto has_space = [&](NodeId node) {
    if (node == context_.self) return !context_.condition.shortage;
    const FollowerProgress& progress = followers_.at(node);
    return !progress.condition().shortage && !progress.failing();
  };
  return std::ranges::count_if(group_.record().in_sync, has_space) >= context_.view->majority();
}

std::optional<NodeId> Leader::transfer_target() const {
  const auto able = [&](NodeId node) {
    if (node == context_.self || !group_.record().includes(node)) return false;
    const FollowerProgress& progress = followers_.at(node);
    return progress.completeness() == Completeness::whole && progress.condition().can_write() &&
           !progress.failing();
  };
  const auto fit = [&](NodeId node) { return able(node) && !followers_.at(node).condition().slow; };
  if (!group_.condition().healthy()) {
    for (const auto* nodes : {&group_.target(), &group_.record().in_sync}) {
      if (const auto found = std::ranges::find_if(*nodes, fit); found != nodes->end()) return *found;
    }
    // A slow leader is better than one that takes no writes.
    const std::vector<NodeId>& set = group_.record().in_sync;
    const auto slow = std::ranges::find_if(set, able);
    return context_.condition.can_write() || slow == set.end() ? std::nullopt : std::optional{*slow};
  }
  // A new leader would begin a snapshot anew.
  if (std::ranges::any_of(followers_,
                          [](const auto& progress) { return progress.second.sending_snapshot(); }))
    return {};
  for (const NodeId node : group_.target()) {
    if (fit(node) && followers_.at(node).past_probation()) return node;
    if (group_.targets(context_.self) || !group_.record().includes(node)) break;
  }
  return std::nullopt;
}

void Leader::on_reply(NodeId from, const message::Appended& ack) {
  const auto found = followers_.find(from);
  if (found == followers_.end()) return;
  const std::uint64_t session = found->second.session();
  found->second.on_reply(ack);
  // So that the mark leaves behind any copy that was made while the follower was stopped (R17).
  if (session != 0 && found->second.session() != session) propose({}, {});
}

void Leader::on_log_read(std::uint64_t serial, const outcome::LogRead& read) {
  for (auto& [node, progress] : followers_) progress.on_log_read(serial, read, heartbeat());
}

void Leader::on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read) {
  for (auto& [node, progress] : followers_) progress.on_snapshot_read(serial, read);
}

void Leader::on_swap(std::uint64_t serial, SwapOutcome outcome) { in_sync_.on_swap(serial, outcome); }

void Leader::on_record() {
  in_sync_.on_record();
  track_followers();
}

void Leader::on_tick() {
  track_followers();
  for (auto& [node, progress] : followers_) progress.on_tick();
  stuck_ = cannot_commit();
  if (!established_) return;
  in_sync_.update(log_.commit(), epoch_start_);
  if (context_.time.awake() < transfer_not_before_ &&
      (context_.condition.healthy() || !context_.time.heartbeat_due()))
    return;
  if (const std::optional<NodeId> node = transfer_target()) {
    group_.send(*node, message::TakeOver{});
    transfer_not_before_ = context_.time.awake() + timing::retry;
  }
}

std::optional<IdleReplica> Leader::idle() const {
  if (!established_ || stuck_ || !in_sync_.settled()) return std::nullopt;
  if (!followers_.empty() && context_.view->version == oldest_version) return std::nullopt;
  const auto tracked = [&](NodeId node) { return node == context_.self || followers_.contains(node); };
  if (!std::ranges::all_of(group_.target(), tracked) || transfer_target()) return std::nullopt;
  IdleReplica idle{.leads = true};
  idle.peers.reserve(followers_.size());
  for (const auto& [node, progress] : followers_) {
    const std::optional<IdlePeer> peer = progress.idle(required().contains(node));
    if (!peer) return std::nullopt;
    idle.peers.push_back(*peer);
  }
  return idle;
}

void Leader::advance_commit() {
  established_ = established_ || leases_.all_expired(context_.time.now());
  LogIndex everywhere = log_.synced();
  for (const NodeId node : required()) everywhere = std::min(everywhere, followers_.at(node).acknowledged());
  if (everywhere >= epoch_start_) log_.commit_through(everywhere);
}

void Leader::flush() {
  compact_log();
  if (followers_.empty()) return;
  const message::Append common = heartbeat();
  const bool blocked = in_sync_.blocked();
  for (auto& [node, progress] : followers_) progress.flush(common, required().contains(node), blocked);
}

void Leader::track_followers() {
  const auto add = [&](NodeId node) {
    if (node != context_.self)
      followers_.try_emplace(node, group_, log_, node, log_.last().index + 1, context_.time.awake());
  };
  std::ranges::for_each(required(), add);
  std::ranges::for_each(group_.target(), add);
  std::erase_if(followers_, [&](const auto& progress) {
    return !required().contains(progress.first) && !group_.targets(progress.first);
  });
}

bool Leader::cannot_commit() const {
  if (log_.stalled() || machine_.stalled()) return true;
  if (!in_sync_.blocked()) return false;
  const auto heard =
      std::ranges::count_if(followers_, [&](const auto& progress) { return !progress.second.silent(); });
  return heard + 1 < context_.view->majority() || in_sync_.cannot_swap();
}

LogIndex Leader::keep_after() const {
  LogIndex index = log_.commit();
  for (const auto& [node, progress] : followers_) {
    // If what it cannot afford is deleted again, only a snapshot gets it past that entry.
    if (!progress.awaits_memory()) index = std::min(index, progress.match());
  }
  return index;
}

message::Append Leader::heartbeat() const {
  return {.commit = log_.commit(),
          .keep_after = keep_after(),
          .sent_at = context_.time.now(),
          .established = established_,
          .stuck = stuck_,
          .loss = loss_,
          .lease = context_.options.lease};
}

void Leader::compact_log() const {
  const ReplicationOptions& options = context_.options;
  LogIndex unwanted = machine_.applied().index;
  bool catching_up = false;
  for (const auto& [node, progress] : followers_) {
    const bool near = progress.streaming() && progress.next() >= log_.first_held() &&
                      log_.bytes_after(progress.next() - 1) <= options.tail_bytes;
    if (near) unwanted = std::min(unwanted, progress.next() - 1);
    // One that has just installed a snapshot is probed first, and would need another if the log went now.
    const bool follows = progress.streaming() || (progress.probing() && !progress.silent());
    catching_up = catching_up || progress.sending_snapshot() ||
                  (follows && !required().contains(node) && progress.condition().can_write());
  }
  log_.release_through(unwanted);
  log_.trim(keep_after(), catching_up ? options.catch_up_log_bytes : options.absent_log_bytes);
}

}  // namespace bloomery::node
