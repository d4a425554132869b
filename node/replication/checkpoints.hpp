#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "node/replication/thread_context.hpp"

namespace bloomery::node {

class Core;

// Decides when a shard is checkpointed, paces the writes, and trims the log behind them (R15).
class Checkpoints {
 public:
  // The stored checkpoint is at `position`, where the log's offset is 0.
  explicit Checkpoints(LogPosition position, bool replayed_drop = false)
      : replayed_drop_(replayed_drop), finished_{{position, 0}} {}

  void advance(Core& core);
  void on_written(Core& core, std::uint64_t serial);
  void on_dropped(std::uint64_t bytes);

  // Memory is short, and only what a round has saved can leave it.
  void hurry() { hurried_ = true; }

  // Whether every round that has begun is synced.
  [[nodiscard]] bool settled(Core& core) const;

  // How long a half-captured partition has waited for the disk. No entry is applied meanwhile.
  [[nodiscard]] Duration stalled_for(Instant now) const { return now - stalled_at_.value_or(now); }

  // Keeps the entries after `keep_after`, unless they outweigh `spare_bytes` plus twice the shard.
  void trim(Core& core, LogIndex keep_after, std::uint64_t spare_bytes);

 private:
  struct Mark {
    LogPosition position;
    std::uint64_t offset = 0;
  };

  [[nodiscard]] bool due(const Core& core);
  [[nodiscard]] bool worth_reclaiming(const Core& core);
  [[nodiscard]] bool time_to_forget(const Core& core);

  Mark latest_;  // where the last round began
  Instant weighed_at_;
  std::uint64_t dropped_bytes_ = 0;  // since the last round began
  bool replayed_drop_;               // whose size is not known
  bool may_name_dropped_ = false;    // a reply that the last round stored
  std::optional<Instant> began_at_;
  bool hurried_ = false;
  std::optional<Instant> stalled_at_;
  std::uint64_t worthwhile_bytes_ = 0;
  std::optional<std::uint64_t> closing_write_;
  std::deque<Mark> finished_;  // those that the log is not yet trimmed to
};

}  // namespace bloomery::node
