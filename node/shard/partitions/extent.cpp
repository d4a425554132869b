#include "node/shard/partitions/extent.hpp"

#include <algorithm>

#include "node/shard/catalog/catalog.hpp"
#include "node/shard/partitions/partition.hpp"

namespace bloomery::node {

std::uint64_t Extent::partitions_on(NodeId node, ShardId shard, std::span<const ShardRecord> records) const {
  const std::uint64_t shards = records.size();
  std::uint64_t held = 0;
  for (std::uint64_t index = 0; index < std::min<std::uint64_t>(partitions, shards); ++index) {
    const std::uint64_t place = (first_shard + index) % shards;
    if (place == shard || records[place].includes(node)) held += (partitions - index + shards - 1) / shards;
  }
  return held;
}

std::uint64_t Extent::bytes_on(NodeId node, ShardId shard, std::span<const ShardRecord> records) const {
  return Catalog::entry_bytes +
         partitions_on(node, shard, records) * (Partition::overhead_bytes + partition_bytes);
}

}  // namespace bloomery::node
