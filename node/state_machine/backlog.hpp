#pragma once

#include <cstdint>

#include "node/replication/log.hpp"
#include "node/state_machine/thread_context.hpp"

namespace bloomery::node {

// One shard's part of the entries that a node holds in memory until they are applied.
class Backlog {
 public:
  Backlog(const ThreadContext& context, const Log& log, const StateMachine& machine)
      : context_(context), log_(log), machine_(machine) {}

  // Whenever its log has grown, or more of it is applied.
  void update();

  // Whether the leader may log a write of this size now.
  [[nodiscard]] bool has_room(std::uint64_t bytes) const;

  // Whether the leaders that this node follows should hold back.
  [[nodiscard]] static bool overflows(const ThreadContext& context);

 private:
  const ThreadContext& context_;
  const Log& log_;
  const StateMachine& machine_;
  MemoryBudget::Charge charge_ = context_.memory.count_in(MemoryBudget::Tally::backlog);
  LogIndex applied_ = 0;
  Instant moved_at_;
};

}  // namespace bloomery::node
