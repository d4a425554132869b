#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "node/replication/core.hpp"
#include "node/replication/snapshot_sender.hpp"

namespace bloomery::node {

// A leader's dealings with one follower: what it sends next, and what it knows of it.
class FollowerProgress {
 public:
  FollowerProgress(const Core& core, NodeId follower, LogIndex next, Instant heard_at);

  void on_ack(Core& core, const message::Appended& ack);
  void on_chunk_stored(const Core& core, const message::ChunkStored& stored);
  void on_reserved(const Core& core, const message::Reserved& reserved);
  void on_log_read(Core& core, std::uint64_t serial, const outcome::LogRead& read,
                   const message::Append& news);
  void on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read);
  void on_tick(Core& core);

  // `news` has the fields that are the same for all followers.
  void flush(Core& core, const message::Append& news, bool required);

  // What counts toward a commit: nothing, from a replica that would discard it at a restart (R13).
  [[nodiscard]] LogIndex acknowledged() const { return standing_ < Standing::incomplete ? match_ : 0; }

  // Counted from the send, so the lease ends here before it ends on the follower (R10).
  [[nodiscard]] bool grants_lease(Instant now) const {
    return leased_at_ && now < *leased_at_ + timing::lease;
  }

  [[nodiscard]] std::uint64_t session() const { return session_; }  // 0 until it is heard
  [[nodiscard]] LogIndex match() const { return match_; }
  [[nodiscard]] LogIndex next() const { return next_; }
  [[nodiscard]] Standing standing() const { return standing_; }
  [[nodiscard]] const Condition& condition() const { return condition_; }
  [[nodiscard]] bool streaming() const { return mode_ == Mode::streaming; }
  [[nodiscard]] bool sending_snapshot() const { return snapshot_.has_value(); }

  // It has no memory for more replies, or for its next entry.
  [[nodiscard]] bool exhausted(const ThreadContext& context) const {
    return context.awake < exhausted_until_;
  }
  [[nodiscard]] bool awaits_memory(const ThreadContext& context) const {
    return context.awake < awaits_memory_until_;
  }

  [[nodiscard]] bool silent(const ThreadContext& context) const {
    return context.since(heard_at_) >= timing::drop_follower;
  }
  [[nodiscard]] bool failing(const ThreadContext& context) const {
    return silent(context) || context.since(owed_since_) >= timing::drop_follower;
  }
  [[nodiscard]] bool steady(const ThreadContext& context) const {
    return !troubled_at_ || context.since(*troubled_at_) >= timing::probation;
  }

 private:
  enum class Mode : std::uint8_t { probing, streaming, needs_snapshot };
  struct InFlight {
    LogIndex last = 0;
    std::uint64_t bytes = 0;
  };

  void begin_session(const Core& core, std::uint64_t session);
  void probe_after(const Core& core, LogIndex index);
  void stream(Core& core, const message::Append& news, bool required);
  void begin_snapshot(Core& core);
  void charge_window(const Core& core, bool required);
  void send(Core& core, message::Append append, std::vector<EntryPtr> entries);

  NodeId follower_;
  Mode mode_ = Mode::streaming;
  LogIndex next_;
  LogIndex match_ = 0;
  std::uint32_t round_ = 0;
  bool heartbeat_due_ = true;
  std::deque<InFlight> in_flight_;
  std::uint64_t bytes_in_flight_ = 0;
  MemoryBudget& shared_window_;
  MemoryBudget::Charge window_share_{shared_window_};
  std::optional<std::uint64_t> reading_;
  std::optional<SnapshotSender> snapshot_;
  Instant snapshot_not_before_;

  std::uint64_t session_ = 0;
  LogIndex goal_ = 0;
  Standing standing_ = Standing::empty;
  Condition condition_;
  Instant exhausted_until_;
  Instant awaits_memory_until_;

  std::optional<Instant> leased_at_;
  Instant heard_at_;
  LogIndex owed_ = 0;  // what the leader itself had synced at `owed_since_`
  Instant owed_since_;
  std::optional<Instant> troubled_at_;
};

using ProgressByNode = std::map<NodeId, FollowerProgress>;

}  // namespace bloomery::node
