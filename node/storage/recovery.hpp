#pragma once

#include <cstdint>

#include "common/base/error.hpp"
#include "node/storage/database.hpp"
#include "node/storage/recovered_shard.hpp"

namespace bloomery::node {

// Loads a shard's checkpoint and replays its log, writing nothing. The only error is out_of_memory.
[[nodiscard]] Result<RecoveredShard> recover_shard(Database& log, Database& pages, ShardId shard,
                                                   std::uint32_t shards, MemoryBudget& budget);

}  // namespace bloomery::node
