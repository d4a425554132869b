#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/log.hpp"
#include "node/state_machine/thread_context.hpp"
#include "node/storage/checkpoint/shard_loader.hpp"

namespace bloomery::node {

// Decides when a shard is checkpointed, and paces the writes (R15).
class CheckpointScheduler {
 public:
  // The stored checkpoint is at `position`, where the log's offset is 0.
  CheckpointScheduler(ThreadContext& context, ShardId shard, LoadedShard& data, LogPosition position);
  ~CheckpointScheduler();
  CheckpointScheduler(const CheckpointScheduler&) = delete;
  CheckpointScheduler& operator=(const CheckpointScheduler&) = delete;

  void advance(const Log& log);
  void on_written(std::uint64_t serial);
  void on_dropped(std::uint64_t bytes);

  // Memory is short, and only what a round has saved can leave it.
  void hurry() { hurried_ = true; }

  // Whether every round that has begun is synced.
  [[nodiscard]] bool settled() const { return !closing_write_ && !checkpointer_.running(); }
  [[nodiscard]] bool idle() const { return settled() && !awaits_turn_; }
  [[nodiscard]] CheckpointPosition synced() const { return synced_; }

  // How long a half-captured partition has waited for the disk. No entry is applied meanwhile.
  [[nodiscard]] Duration stalled_for() const {
    return stalled_at_ ? context_.time.since(*stalled_at_) : Duration{};
  }

 private:
  [[nodiscard]] bool due(const Log& log);
  [[nodiscard]] bool worth_reclaiming();
  [[nodiscard]] bool time_to_forget();

  ThreadContext& context_;
  ShardId shard_;
  ShardState& state_;
  Checkpointer& checkpointer_;

  CheckpointPosition synced_;
  CheckpointPosition latest_;  // where the last round began
  Instant weighed_at_;
  std::uint64_t dropped_bytes_ = 0;  // since the last round began
  bool replayed_drop_;               // whose size is not known
  bool may_name_dropped_ = false;    // a reply that the last round stored
  std::optional<Instant> began_at_;
  bool hurried_ = false;
  bool awaits_turn_ = false;  // a round is due, and another shard has one running
  std::optional<Instant> stalled_at_;
  std::uint64_t worthwhile_bytes_ = 0;
  std::optional<std::uint64_t> closing_write_;
};

}  // namespace bloomery::node
