#pragma once

#include <cstdint>

#include "node/replication/thread_context.hpp"

namespace bloomery::node {

class Core;

// One shard's part of the entries that a node holds in memory until they are applied.
class Backlog {
 public:
  explicit Backlog(MemoryBudget& memory) : charge_(memory.count_in(MemoryBudget::Tally::backlog)) {}

  // Whenever its log has grown, or more of it is applied.
  void weigh(const Core& core);

  // Whether the leader may log a write of this size now.
  [[nodiscard]] static bool has_room(const Core& core, std::uint64_t bytes);

  // Whether the leaders that this node follows should hold back.
  [[nodiscard]] static bool overflows(const ThreadContext& context);

 private:
  MemoryBudget::Charge charge_;
  LogIndex applied_ = 0;
  Instant moved_at_;
};

}  // namespace bloomery::node
