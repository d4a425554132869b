#pragma once

#include <span>

#include "common/base/error.hpp"
#include "node/shard/shard_state.hpp"
#include "node/storage/checkpointer.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

struct LoadedShard {
  ShardState state;
  Checkpointer checkpointer;
};

// Builds a shard from the records of a snapshot, in their order. Storing those same records gives a
// checkpoint that the checkpointer can carry on from. It does no I/O, and takes any bytes.
class ShardLoader {
 public:
  ShardLoader(ShardId shard, std::uint32_t shards, MemoryBudget& budget);

  // The error is out_of_memory if the shard does not fit, and otherwise says what is damaged.
  [[nodiscard]] Result<void> feed(std::span<const Record> records);

  // With no records, gives an empty shard at position 0.
  [[nodiscard]] Result<LoadedShard> finish() &&;
};

}  // namespace bloomery::node
