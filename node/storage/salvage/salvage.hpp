#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "node/storage/checkpoint/shard_loader.hpp"
#include "node/storage/database.hpp"

namespace bloomery::node {

struct Salvaged {
  LoadedShard loaded;
  LogPosition position;  // of its checkpoint, which needs no log

  std::vector<std::string> damage;
  bool all_hurt = false;                // anything in the shard may have lost something
  std::set<FilterId> hurt;              // or else only these
  std::vector<std::string> lost_names;  // whose catalog entries are corrupt
};

// Makes a whole, synced checkpoint of all that can be read of a shard's checkpoint and log, committed or not
// (R20). It writes only to `pages`, and its errors are those of that database. What the log lost from its end
// together with its bounds goes unnoticed.
[[nodiscard]] Stored<Salvaged> salvage_shard(Database& log, Database& pages, ShardId shard,
                                             std::uint32_t shards, MemoryBudget& budget);

}  // namespace bloomery::node
