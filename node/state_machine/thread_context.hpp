#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "node/shard/memory/memory_budget.hpp"
#include "node/state_machine/outbox.hpp"
#include "node/state_machine/tuning.hpp"

namespace bloomery::node {

// The page writes of one thread's shards.
struct CheckpointQueue {
  std::optional<ShardId> running;  // one at a time, so that none holds up its writes for long
  std::size_t slices = 0;          // that the disk has yet to write
  std::optional<ShardId>
      unflushed_checks;  // a shard that has written counts of checks since their last flush
};

// Of the filters whose home shards this thread has led.
struct SplitCounts {
  std::uint64_t done = 0;
  std::uint64_t abandoned = 0;
};

struct CacheCounts {
  std::uint64_t filters_read = 0;
  std::uint64_t names_read = 0;
  std::uint64_t filters_evicted = 0;
  std::uint64_t names_evicted = 0;
};

// Of the damage that the scrub has found.
struct RepairCounts {
  std::uint64_t from_memory = 0;
  std::uint64_t from_peer = 0;
  std::uint64_t impossible = 0;
};

// What the state machines on one thread share, besides what their replicas do.
struct ThreadContext : ReplicaContext {
  MemoryBudget& memory;
  Tuning tuning;
  Outbox& out;
  CheckpointQueue checkpoints;
  SplitCounts splits;
  unsigned turns_before_fault = 0;  // of the next huge page
  CacheCounts cache;
  RepairCounts repairs;
  bool digesting = false;  // wants another turn; unlike Outbox::unfinished, it leaves this one to others

  // Gives the serial that the job's result will have.
  template <class Job>
  std::uint64_t submit(ShardId shard, Job work) {
    if constexpr (std::is_same_v<Job, job::WritePages>) ++checkpoints.slices;
    out.disk_jobs.push_back({shard, next_serial(), std::move(work)});
    return last_serial;
  }
};

}  // namespace bloomery::node
