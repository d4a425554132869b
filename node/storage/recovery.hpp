#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <shared_mutex>

#include "common/base/error.hpp"
#include "node/storage/database.hpp"
#include "node/storage/recovered_shard.hpp"

namespace bloomery::node {

// What the shards of one start know of each other. They load side by side, but one that seems not to fit
// tries again alone, when no other holds a filter that its log will drop.
struct Intake {
  std::shared_mutex turn;
  std::mutex mutex;
  std::map<ShardId, std::uint64_t> filter_bytes;  // of those that are loaded
};

// Loads a shard's checkpoint and replays its log, writing nothing. The only error is out_of_memory, and only
// filters count toward that: replies expire by log entries alone, which a node must run to get.
[[nodiscard]] Result<RecoveredShard> recover_shard(Database& log, Database& pages, ShardId shard,
                                                   std::uint32_t shards, MemoryBudget& budget,
                                                   Intake& intake);

}  // namespace bloomery::node
