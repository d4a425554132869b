#pragma once

#include <cstdint>
#include <optional>

#include "common/base/error.hpp"
#include "node/storage/checkpoint/shard_loader.hpp"
#include "node/storage/database.hpp"

namespace bloomery::node {

class Quarantine;

// What a node finds on disk for one shard when it starts.
struct RecoveredShard : RecoveredLog {
  // Empty if the shard is incomplete or damaged. One that was never written is there, with nothing in it.
  std::optional<LoadedShard> loaded;
};

// Checks a shard's checkpoint but for its pages, and replays its log, writing nothing. It fetches what the
// replay touches and a few other filters. The only error is out_of_memory, when the system refuses it.
[[nodiscard]] Result<RecoveredShard> recover_shard(Database& log, Database& pages, ShardId shard,
                                                   std::uint32_t shards, MemoryBudget& budget,
                                                   Quarantine* quarantine = nullptr);

}  // namespace bloomery::node
