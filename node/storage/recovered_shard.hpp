#pragma once

#include <optional>

#include "node/storage/checkpoint/shard_loader.hpp"

namespace bloomery::node {

// What a node finds on disk for one shard when it starts.
struct RecoveredShard : RecoveredLog {
  // Empty if the shard is incomplete or damaged. One that was never written is there, with nothing in it.
  std::optional<LoadedShard> loaded;
};

}  // namespace bloomery::node
