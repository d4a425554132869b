#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::command {

// Rotates those that are due by this entry's time (R3).
struct Rotate {
  std::vector<PartitionId> partitions;

  static bool valid() { return true; }
  void needs(auto& need) const {
    for (const PartitionId id : partitions) need.filter(id.filter, Use::bits);
  }

  Response apply(auto& shard) const {
    for (const PartitionId id : partitions) {
      const auto* partition = shard.partitions().find(id);
      if (partition == nullptr || partition->is_stand_in()) continue;
      if (partition->rotation_due().value_or(ShardTime::max()) > shard.time()) continue;
      shard.partitions().alter(id, shard.applied().index, [&](auto& due) { due.rotate(shard.time()); });
    }
    return response::Success{};
  }
};

}  // namespace bloomery::command
