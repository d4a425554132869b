#include "node/replication/follower_progress.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {
namespace {

constexpr int rest_per_copy = 4;  // times as long as the copy took
constexpr Duration longest_rest = 1s;
constexpr Duration longest_turn = 30s;  // so that a copy that is stuck holds up no other

}  // namespace

FollowerProgress::FollowerProgress(const Group& group, const Log& log, NodeId follower, LogIndex next,
                                   Instant heard_at)
    : group_(group),
      log_(log),
      follower_(follower),
      next_(next),
      shared_window_(context_.catch_up.bytes_in_flight[follower]),
      snapshot_not_before_(context_.time.awake()),
      heard_at_(heard_at),
      expected_since_(context_.time.awake()) {}

void FollowerProgress::on_reply(const message::Appended& ack) {
  if (ack.session != session_) {
    if (leased_at_ && ack.sent_at < *leased_at_) return;
    begin_session(ack.session);
  }
  heard_at_ = context_.time.awake();
  renew_lease(ack.sent_at);
  condition_ = ack.condition;
  completeness_ = std::min(completeness_, ack.completeness);  // it only improves within a session
  match_ = std::max(match_, ack.match);
  for (; !in_flight_.empty() && in_flight_.front().last <= match_; in_flight_.pop_front()) {
    bytes_in_flight_ -= in_flight_.front().bytes;
  }

  if (completeness_ == Completeness::empty) mode_ = Mode::needs_snapshot;
  if (mode_ == Mode::needs_snapshot || ack.round != round_) return;
  if (!ack.resume_after) {
    mode_ = Mode::streaming;
  } else if (mode_ == Mode::probing && next_ <= log_.base().index + 1 && match_ + 1 < next_) {
    mode_ = Mode::needs_snapshot;
  } else {
    probe_after(std::max(*ack.resume_after, match_));
  }
}

void FollowerProgress::begin_session(std::uint64_t session) {
  if (session_ != 0) probe_after(log_.last().index);
  session_ = session;
  goal_ = log_.last().index;
  completeness_ = Completeness::empty;
  match_ = 0;
  heartbeat_due_ = true;
}

void FollowerProgress::probe_after(LogIndex index) {
  mode_ = Mode::probing;
  next_ = std::clamp(index, log_.base().index, log_.last().index) + 1;
  ++round_;
  heartbeat_due_ = true;
  in_flight_.clear();
  bytes_in_flight_ = 0;
  reading_.reset();
  snapshot_.reset();
}

void FollowerProgress::on_reply(const message::ChunkStored& stored) {
  if (!snapshot_ || snapshot_->snapshot() != stored.snapshot) return;
  if (!stored.refused) return snapshot_->on_stored(stored.number);
  snapshot_.reset();
  paced_copy_began_.reset();
  snapshot_not_before_ = context_.time.awake() + timing::refused_snapshot;
}

void FollowerProgress::on_reply(const message::Reserved& reserved) {
  if (!reserved.only_free) return;
  const Instant until = context_.time.awake() + timing::memory_notice;
  if (reserved.id == message::Reserved::for_replies) {
    exhausted_until_ = until;
  } else if (reserved.id == message::Reserved::for_next_entry) {
    awaits_memory_until_ = until;
  }
}

void FollowerProgress::on_reply(const HeartbeatReply& reply, Instant sent_at) {
  if (reply.granted) {
    heard_at_ = context_.time.awake();
    renew_lease(sent_at);
  } else {
    heartbeat_due_ = true;
  }
}

void FollowerProgress::on_log_read(std::uint64_t serial, const outcome::LogRead& read,
                                   const message::Append& heartbeat) {
  if (reading_ != serial) return;
  reading_.reset();
  if (streaming() && next_ > log_.base().index && !read.entries.empty()) send(heartbeat, read.entries);
}

void FollowerProgress::on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read) {
  if (!snapshot_ || snapshot_->snapshot() != serial) return;
  if (!read.abandoned) return snapshot_->on_read(std::move(read));
  snapshot_.reset();
  snapshot_not_before_ = context_.time.awake() + timing::probation;
}

void FollowerProgress::on_tick() {
  heartbeat_due_ = heartbeat_due_ || (context_.time.heartbeat_due() && woken_at_ != context_.time.awake());
  watch_health();
  if (silent() && (streaming() || snapshot_)) probe_after(next_ - 1);
  if (snapshot_) snapshot_->on_tick();
  pace_next_copy();
}

void FollowerProgress::pace_next_copy() {
  if (!paced_copy_began_) return;
  const Duration took = context_.time.since(*paced_copy_began_);
  if (completeness_ == Completeness::whole || silent() || took > longest_turn)
    return paced_copy_began_.reset();
  context_.catch_up.next_paced_copy =
      context_.time.awake() + std::clamp(rest_per_copy * took, timing::heartbeat, longest_rest);
}

void FollowerProgress::watch_health() {
  if (acknowledged() >= expected_) {
    expected_ = log_.synced();
    expected_since_ = context_.time.awake();
  }
  if (failing() || !condition_.healthy()) unhealthy_at_ = context_.time.awake();
}

bool FollowerProgress::silent() const {
  const Duration silence = context_.time.since(heard_at_);
  if (silence < timing::drop_disconnected) return false;
  const auto disconnected = context_.disconnected_at.find(follower_);
  return silence >= timing::drop_follower ||
         (disconnected != context_.disconnected_at.end() && disconnected->second >= heard_at_);
}

std::optional<IdlePeer> FollowerProgress::idle(bool required) const {
  const ShardRecord& record = group_.record();
  IdlePeer peer{follower_, {group_.shard, record.epoch, record.version, log_.commit()}, heard_at_};
  if (heartbeat_due_ || snapshot_) return std::nullopt;
  if (!required) return silent() && !streaming() ? std::optional{peer} : std::nullopt;
  const bool follows = record.includes(follower_) && group_.targets(follower_) && streaming() &&
                       completeness_ == Completeness::whole && match_ == log_.last().index;
  const bool well = condition_.healthy() && past_probation() && !exhausted() &&
                    context_.time.since(heard_at_) < timing::idle_silence;
  peer.heartbeat.session = session_;
  return follows && well ? std::optional{peer} : std::nullopt;
}

void FollowerProgress::wake(const IdlePeer& follower) {
  if (follower.leased_at) renew_lease(*follower.leased_at);
  heard_at_ = follower.heard_at;
  woken_at_ = context_.time.awake();
  watch_health();
}

void FollowerProgress::flush(const message::Append& heartbeat, bool required, bool blocked) {
  if (mode_ != Mode::needs_snapshot && next_ <= log_.base().index) probe_after(0);
  if (required || condition_.can_write()) {
    if (streaming() && !awaits_memory()) stream(heartbeat, required);
    if (mode_ == Mode::needs_snapshot && !snapshot_ && !silent() &&
        context_.time.awake() >= snapshot_not_before_ &&
        context_.catch_up.snapshots < context_.options.snapshots) {
      begin_snapshot(required || blocked);
    }
  }
  if (mode_ == Mode::needs_snapshot) next_ = log_.last().index + 1;
  if (std::exchange(heartbeat_due_, false)) send(heartbeat, {});
  charge_window(required);
}

void FollowerProgress::begin_snapshot(bool urgent) {
  const ClusterView& view = *context_.view;
  // No operator chose the hour for these copies, so a thread makes one at a time, and rests after each (R29).
  // One that begins anew, as a follower's unloading makes it, still has its turn.
  if (!urgent && !paced_copy_began_ && std::ranges::any_of(view.members, &Member::absent)) {
    if (context_.time.awake() < context_.catch_up.next_paced_copy) return;
    paced_copy_began_ = context_.time.awake();
    pace_next_copy();
  }
  const Member* member = view.member(follower_);
  if (view.version == newest_version || member == nullptr || member->version == newest_version) {
    snapshot_.emplace(group_, follower_, session_, log_.history());
    return;
  }
  // Checkpoints are always of the newest version (R21).
  group_.report(Severity::warning, "{} needs a snapshot, which its version cannot read; upgrade it next",
                member->name);
  snapshot_not_before_ = context_.time.awake() + timing::refused_snapshot;
}

void FollowerProgress::charge_window(bool required) {
  const std::uint64_t bytes = bytes_in_flight_ + (reading_ ? context_.options.append_bytes : 0);
  const std::uint64_t share = streaming() && !required ? bytes : 0;
  shared_window_ += share - std::exchange(window_share_, share);
}

void FollowerProgress::stream(const message::Append& heartbeat, bool required) {
  const ReplicationOptions& options = context_.options;
  const LogIndex last = log_.last().index;
  while (next_ <= last && bytes_in_flight_ < options.window_bytes && !reading_) {
    charge_window(required);
    if (!required && shared_window_ >= options.window_bytes / 2) return;
    if (next_ < log_.first_held()) {
      reading_ = context_.next_serial();
      return context_.output.submit(group_.shard, *reading_,
                                    job::ReadLog{next_, log_.first_held() - 1, options.append_bytes});
    }
    const std::uint64_t full_at = log_.offset_at(next_ - 1) + options.append_bytes;
    std::vector<EntryPtr> entries;
    for (LogIndex index = next_; index <= last && log_.offset_at(index - 1) < full_at; ++index) {
      entries.push_back(log_.at(index));
    }
    send(heartbeat, std::move(entries));
  }
}

void FollowerProgress::send(message::Append append, std::vector<EntryPtr> entries) {
  append.previous = log_.position_at(next_ - 1);
  append.round = round_;
  append.session = session_;
  append.goal = goal_;
  if (!entries.empty()) {
    next_ += entries.size();
    in_flight_.push_back({next_ - 1});
    for (const EntryPtr& entry : entries) in_flight_.back().bytes += weight(*entry);
    bytes_in_flight_ += in_flight_.back().bytes;
  }
  append.entries = std::move(entries);
  group_.send(follower_, std::move(append));
}

}  // namespace bloomery::node
