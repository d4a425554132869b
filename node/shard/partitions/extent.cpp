#include "node/shard/partitions/extent.hpp"

#include "node/shard/catalog/catalog.hpp"
#include "node/shard/partitions/partition.hpp"

namespace bloomery::node {

std::uint64_t Extent::partitions_on(NodeId node, ShardId shard, std::span<const ShardRecord> records) const {
  if (records.empty()) return 0;
  const auto shards = static_cast<std::uint32_t>(records.size());
  std::uint64_t held = 0;
  for (std::uint32_t first = 0; first < std::min(partitions, shards); ++first) {
    const ShardId place = (first_shard % shards + first) % shards;
    if (place == shard || records[place].includes(node)) held += (partitions - first - 1) / shards + 1;
  }
  return held;
}

std::uint64_t Extent::bytes_on(NodeId node, ShardId shard, std::span<const ShardRecord> records) const {
  return Catalog::entry_bytes +
         partitions_on(node, shard, records) * (Partition::overhead_bytes + partition_bytes);
}

}  // namespace bloomery::node
