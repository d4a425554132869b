#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/core.hpp"
#include "node/replication/snapshot_receiver.hpp"

namespace bloomery::node {

// Copies the log of one epoch's leader, and grants it leases.
class Follower {
 public:
  explicit Follower(const Core& core) : heard_at_(core.context.awake), able_at_(heard_at_) {}

  void on_append(Core& core, const message::Append& append);
  void on_chunk(Core& core, const message::Chunk& chunk);
  void on_log_written() { ack_due_ = true; }
  void on_pages_written(Core& core, std::uint64_t serial);
  void flush(Core& core);

  // Its data is gone, and with it all that it knew to match.
  void forget();

  [[nodiscard]] Instant heard_at() const { return heard_at_; }
  [[nodiscard]] Instant able_at() const { return able_at_; }  // when the leader last spoke and was not stuck
  [[nodiscard]] bool leader_is_stuck() const { return able_at_ < heard_at_; }
  [[nodiscard]] bool has_leader() const { return ack_.has_value(); }
  [[nodiscard]] bool receiving() const { return receiver_.has_value(); }
  [[nodiscard]] LogIndex keep_after() const { return keep_after_; }

 private:
  // Where the leader should resume, if the entries do not follow on.
  std::optional<LogIndex> take_entries(Core& core, const message::Append& append);
  void contradict(Core& core);
  void report_memory(Core& core);

  Instant heard_at_;
  Instant able_at_;
  std::optional<message::Appended> ack_;  // for the latest Append
  bool ack_due_ = false;
  LogIndex matched_ = 0;
  LogIndex keep_after_ = 0;
  std::optional<LogIndex> goal_;
  bool contradicted_ = false;
  EntryPtr unaffordable_;  // the entry whose memory it waits for
  std::optional<SnapshotReceiver> receiver_;
};

}  // namespace bloomery::node
