#include "node/serving/fit.hpp"

namespace bloomery::node {

std::optional<Error> misfit(const Core& core, ShardId first_shard, std::uint32_t partitions,
                            std::uint64_t partition_bytes) {
  const ClusterView& view = *core.site.view;
  std::uint64_t needed = Catalog::listing_bytes;
  for (std::uint32_t partition = 0; partition < partitions; ++partition) {
    const ShardId shard = (first_shard + partition) % view.shards;
    if (shard == core.shard || view.records[shard].includes(core.site.self)) {
      needed += Partition::overhead_bytes + partition_bytes;
    }
  }
  const std::uint64_t ceiling = core.site.memory.filter_ceiling();
  return needed > ceiling ? std::optional{out_of_memory(needed, ceiling)} : std::nullopt;
}

std::optional<Error> misfit(const Core& core, PartitionId id, std::uint64_t bytes) {
  if (bytes == 0) return std::nullopt;
  const std::uint32_t shards = core.site.view->shards;
  const Partition& partition = *core.state().find(id);
  return misfit(core, (core.shard + shards - id.index % shards) % shards, partition.goal.partitions,
                partition.bloom.bytes() + bytes);
}

}  // namespace bloomery::node
