#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "node/replication/snapshot_sender.hpp"

namespace bloomery::node {

// What a leader knows of one follower, and what it sends it next.
class FollowerProgress {
 public:
  FollowerProgress(const Group& group, const Log& log, NodeId follower, LogIndex next, Instant heard_at);
  ~FollowerProgress() { shared_window_ -= window_share_; }
  FollowerProgress(const FollowerProgress&) = delete;
  FollowerProgress& operator=(const FollowerProgress&) = delete;

  void on_reply(const message::Appended& ack);
  void on_reply(const message::ChunkStored& stored);
  void on_reply(const message::Reserved& reserved);
  void on_reply(const HeartbeatReply& reply, Instant sent_at);
  void on_log_read(std::uint64_t serial, const outcome::LogRead& read, const message::Append& heartbeat);
  void on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read);
  void on_tick();

  // Empty unless it is in sync and has the whole log, or is neither required nor heard from.
  [[nodiscard]] std::optional<IdlePeer> idle(bool required) const;
  void wake(const IdlePeer& follower);

  // `heartbeat` has the fields that are the same for all followers. A shard is `blocked` while it cannot
  // commit.
  void flush(const message::Append& heartbeat, bool required, bool blocked);

  // What counts toward a commit: nothing, from a replica that would discard it at a restart (R13).
  [[nodiscard]] LogIndex acknowledged() const {
    return completeness_ < Completeness::incomplete ? match_ : 0;
  }

  // Counted from the send, so the lease ends here before it ends on the follower (R10).
  [[nodiscard]] bool grants_lease(Instant now) const {
    return leased_at_ && now < *leased_at_ + context_.options.lease;
  }

  [[nodiscard]] std::uint64_t session() const { return session_; }  // 0 until it is heard
  [[nodiscard]] LogIndex match() const { return match_; }
  [[nodiscard]] LogIndex next() const { return next_; }
  [[nodiscard]] Completeness completeness() const { return completeness_; }
  [[nodiscard]] const Condition& condition() const { return condition_; }
  [[nodiscard]] bool probing() const { return mode_ == Mode::probing; }
  [[nodiscard]] bool streaming() const { return mode_ == Mode::streaming; }
  [[nodiscard]] bool sending_snapshot() const { return snapshot_.has_value(); }

  // It has no memory for more replies, or for its next entry.
  [[nodiscard]] bool exhausted() const { return context_.time.awake() < exhausted_until_; }
  [[nodiscard]] bool awaits_memory() const { return context_.time.awake() < awaits_memory_until_; }

  [[nodiscard]] bool silent() const;
  [[nodiscard]] bool failing() const {
    return silent() || context_.time.since(expected_since_) >= timing::drop_follower;
  }
  [[nodiscard]] bool past_probation() const {
    return !unhealthy_at_ || context_.time.since(*unhealthy_at_) >= timing::probation;
  }

 private:
  enum class Mode : std::uint8_t { probing, streaming, needs_snapshot };
  struct InFlight {
    LogIndex last = 0;
    std::uint64_t bytes = 0;
  };

  void renew_lease(Instant sent_at) { leased_at_ = std::max(leased_at_.value_or(sent_at), sent_at); }
  void watch_health();
  void begin_session(std::uint64_t session);
  void probe_after(LogIndex index);
  void stream(const message::Append& heartbeat, bool required);
  void begin_snapshot(bool urgent);
  void pace_next_copy();
  void charge_window(bool required);
  void send(message::Append append, std::vector<EntryPtr> entries);

  const Group& group_;
  ReplicaContext& context_ = group_.context;
  const Log& log_;
  NodeId follower_;
  Mode mode_ = Mode::streaming;
  LogIndex next_;
  LogIndex match_ = 0;
  std::uint32_t round_ = 0;
  bool heartbeat_due_ = true;
  Instant woken_at_;  // the heartbeat of that tick went with those of the idle shards
  std::deque<InFlight> in_flight_;
  std::uint64_t bytes_in_flight_ = 0;
  std::uint64_t& shared_window_;  // of all the thread's shards, to this follower
  std::uint64_t window_share_ = 0;
  std::optional<std::uint64_t> reading_;
  std::optional<SnapshotSender> snapshot_;
  Instant snapshot_not_before_;
  std::optional<Instant> paced_copy_began_;  // until it is whole

  std::uint64_t session_ = 0;
  LogIndex goal_ = 0;
  Completeness completeness_ = Completeness::empty;
  Condition condition_;
  Instant exhausted_until_;
  Instant awaits_memory_until_;

  std::optional<Instant> leased_at_;
  Instant heard_at_;
  LogIndex expected_ = 0;  // what the leader itself had synced at `expected_since_`
  Instant expected_since_;
  std::optional<Instant> unhealthy_at_;
};

using ProgressByNode = std::map<NodeId, FollowerProgress>;

}  // namespace bloomery::node
