#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "common/protocol/descriptor.hpp"
#include "common/protocol/shard_record.hpp"

namespace bloomery::node {

// Where a filter's partitions lie, and their size. Keys spread evenly, so one speaks for all; of one that has
// split, as if all had split as often, and went round the shards. It is wire format: add at the end.
struct Extent {
  ShardId first_shard = 0;
  std::uint32_t partitions = 0;
  std::uint64_t partition_bytes = 0;
  FilterId growing = 0;  // the filter, if it exists already; since version 2

  // Of a new filter.
  [[nodiscard]] static Extent of(const Descriptor& filter) {
    return {filter.first_shard, filter.goal.partitions, filter.first_layer.partition_bytes()};
  }

  // Of the filter whose partition number `index` lies in `shard`, and has these layers.
  [[nodiscard]] static Extent around(ShardId shard, std::uint32_t shards, std::uint32_t index,
                                     std::uint32_t origins, std::span<const filter::LayerState> layers,
                                     std::uint64_t partition_bytes) {
    const unsigned depth = layers.empty() ? 0 : layers.front().geometry.depth;
    const auto partitions =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(std::uint64_t{origins} << depth, UINT32_MAX));
    return {(shard + shards - index % partitions % shards) % shards, partitions, partition_bytes};
  }

  // Those in `shard`, and in the other shards for which `node` is in sync.
  [[nodiscard]] std::uint64_t partitions_on(NodeId node, ShardId shard,
                                            std::span<const ShardRecord> records) const;

  // The memory of those partitions, and of the filter's name.
  [[nodiscard]] std::uint64_t bytes_on(NodeId node, ShardId shard,
                                       std::span<const ShardRecord> records) const;
};

}  // namespace bloomery::node
