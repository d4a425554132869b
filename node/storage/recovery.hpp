#pragma once

#include <cstdint>

#include "common/base/error.hpp"
#include "node/storage/database.hpp"
#include "node/storage/recovered_shard.hpp"
#include "node/storage/salvage/quarantine.hpp"

namespace bloomery::node {

// Checks a shard's checkpoint but for its pages, and replays its log, writing nothing. It fetches what the
// replay touches and a few other filters. The only error is out_of_memory, when the system refuses it.
[[nodiscard]] Result<RecoveredShard> recover_shard(Database& log, Database& pages, ShardId shard,
                                                   std::uint32_t shards, MemoryBudget& budget,
                                                   Quarantine* quarantine = nullptr);

}  // namespace bloomery::node
