#include "node/replication/follower_progress.hpp"

#include <algorithm>
#include <utility>

namespace bloomery::node {

FollowerProgress::FollowerProgress(const Core& core, NodeId follower, LogIndex next, Instant heard_at)
    : follower_(follower),
      next_(next),
      shared_window_(core.context.catch_up_windows.try_emplace(follower, core.context.tuning.window_bytes)
                         .first->second),
      snapshot_not_before_(core.context.awake),
      heard_at_(heard_at),
      owed_since_(core.context.awake) {}

void FollowerProgress::on_ack(Core& core, const message::Appended& ack) {
  if (ack.session != session_) {
    if (leased_at_ && ack.sent_at < *leased_at_) return;
    begin_session(core, ack.session);
  }
  heard_at_ = core.context.awake;
  leased_at_ = std::max(leased_at_.value_or(ack.sent_at), ack.sent_at);
  condition_ = ack.condition;
  standing_ = std::min(standing_, ack.standing);  // it only improves within a session
  match_ = std::max(match_, ack.match);
  for (; !in_flight_.empty() && in_flight_.front().last <= match_; in_flight_.pop_front()) {
    bytes_in_flight_ -= in_flight_.front().bytes;
  }

  if (standing_ == Standing::empty) mode_ = Mode::needs_snapshot;
  if (mode_ == Mode::needs_snapshot || ack.round != round_) return;
  if (!ack.resume_after) {
    mode_ = Mode::streaming;
  } else if (mode_ == Mode::probing && next_ <= core.log.base().index + 1 && match_ + 1 < next_) {
    mode_ = Mode::needs_snapshot;
  } else {
    probe_after(core, std::max(*ack.resume_after, match_));
  }
}

void FollowerProgress::begin_session(const Core& core, std::uint64_t session) {
  if (session_ != 0) probe_after(core, core.log.last().index);
  session_ = session;
  goal_ = core.log.last().index;
  standing_ = Standing::empty;
  match_ = 0;
  heartbeat_due_ = true;
}

void FollowerProgress::probe_after(const Core& core, LogIndex index) {
  mode_ = Mode::probing;
  next_ = std::clamp(index, core.log.base().index, core.log.last().index) + 1;
  ++round_;
  heartbeat_due_ = true;
  in_flight_.clear();
  bytes_in_flight_ = 0;
  reading_.reset();
  snapshot_.reset();
}

void FollowerProgress::on_chunk_stored(const Core& core, const message::ChunkStored& stored) {
  if (!snapshot_ || snapshot_->snapshot() != stored.snapshot) return;
  if (!stored.refused) return snapshot_->on_stored(stored.number);
  snapshot_.reset();
  snapshot_not_before_ = core.context.awake + timing::refused_snapshot;
}

void FollowerProgress::on_reserved(const Core& core, const message::Reserved& reserved) {
  if (!reserved.only_free) return;
  const Instant until = core.context.awake + timing::memory_notice;
  if (reserved.id == message::Reserved::for_replies) {
    exhausted_until_ = until;
  } else if (reserved.id == message::Reserved::for_next_entry) {
    awaits_memory_until_ = until;
  }
}

void FollowerProgress::on_log_read(Core& core, std::uint64_t serial, const outcome::LogRead& read,
                                   const message::Append& news) {
  if (reading_ != serial) return;
  reading_.reset();
  if (streaming() && next_ > core.log.base().index && !read.entries.empty()) send(core, news, read.entries);
}

void FollowerProgress::on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read) {
  if (snapshot_ && snapshot_->snapshot() == serial) snapshot_->on_read(std::move(read));
}

void FollowerProgress::on_tick(Core& core) {
  const ThreadContext& context = core.context;
  heartbeat_due_ = heartbeat_due_ || context.heartbeat_due;
  if (acknowledged() >= owed_) {
    owed_ = core.log.synced();
    owed_since_ = context.awake;
  }
  if (failing(context) || !condition_.fine()) troubled_at_ = context.awake;
  if (silent(context) && (streaming() || snapshot_)) probe_after(core, next_ - 1);
  if (snapshot_) snapshot_->on_tick();
}

void FollowerProgress::flush(Core& core, const message::Append& news, bool required) {
  const ThreadContext& context = core.context;
  if (mode_ != Mode::needs_snapshot && next_ <= core.log.base().index) probe_after(core, 0);
  if (required || condition_.fine()) {
    if (streaming() && !awaits_memory(context)) stream(core, news, required);
    if (mode_ == Mode::needs_snapshot && !snapshot_ && !silent(context) &&
        context.awake >= snapshot_not_before_ && context.snapshots < context.tuning.snapshots) {
      begin_snapshot(core);
    }
  }
  if (mode_ == Mode::needs_snapshot) next_ = core.log.last().index + 1;
  if (std::exchange(heartbeat_due_, false)) send(core, news, {});
  charge_window(core, required);
}

void FollowerProgress::begin_snapshot(Core& core) {
  const ClusterView& view = *core.context.view;
  const Member* member = view.member(follower_);
  if (view.version == newest_version || member == nullptr || member->version == newest_version) {
    snapshot_.emplace(core, follower_, session_);
    return;
  }
  // Checkpoints are always of the newest version (R21).
  core.note(Note::Level::trouble, "{} needs a snapshot, which its version cannot read; upgrade it next",
            member->name);
  snapshot_not_before_ = core.context.awake + timing::refused_snapshot;
}

void FollowerProgress::charge_window(const Core& core, bool required) {
  const std::uint64_t bytes = bytes_in_flight_ + (reading_ ? core.context.tuning.append_bytes : 0);
  window_share_.set(streaming() && !required ? bytes : 0);
}

void FollowerProgress::stream(Core& core, const message::Append& news, bool required) {
  const Log& log = core.log;
  const Tuning& tuning = core.context.tuning;
  const LogIndex last = log.last().index;
  while (next_ <= last && bytes_in_flight_ < tuning.window_bytes && !reading_) {
    charge_window(core, required);
    if (!required && shared_window_.exhausted()) return;
    if (next_ < log.first_held()) {
      reading_ = core.next_serial();
      return core.submit(*reading_, job::ReadLog{next_, log.first_held() - 1, tuning.append_bytes});
    }
    const std::uint64_t full_at = log.offset_at(next_ - 1) + tuning.append_bytes;
    std::vector<EntryPtr> entries;
    for (LogIndex index = next_; index <= last && log.offset_at(index - 1) < full_at; ++index) {
      entries.push_back(log.at(index));
    }
    send(core, news, std::move(entries));
  }
}

void FollowerProgress::send(Core& core, message::Append append, std::vector<EntryPtr> entries) {
  append.previous = core.log.position_at(next_ - 1);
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
  core.send(follower_, std::move(append));
}

}  // namespace bloomery::node
