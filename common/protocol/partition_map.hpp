#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>

#include "common/protocol/descriptor.hpp"

namespace bloomery {

// Which shard holds each partition of a filter: they go round the shards, from the first shard on. A key's
// partition comes with its hash.
class PartitionMap {
 public:
  // `shards` is the cluster's number, and never 0.
  PartitionMap(ShardId first_shard, std::uint32_t partitions, std::uint32_t shards)
      : first_shard_(first_shard % shards), partitions_(partitions), shards_(shards) {}
  PartitionMap(const Descriptor& filter, std::uint32_t shards)
      : PartitionMap(filter.first_shard, filter.goal.partitions, shards) {}

  // The first shard of a filter that has `partition` in `shard`.
  [[nodiscard]] static ShardId first_shard_for(std::uint32_t partition, ShardId shard, std::uint32_t shards) {
    return (shard + shards - partition % shards) % shards;
  }

  [[nodiscard]] std::uint32_t partitions() const { return partitions_; }
  [[nodiscard]] ShardId shard_of(std::uint32_t partition) const {
    return (first_shard_ + partition) % shards_;
  }

  // Those that hold a partition, each once.
  [[nodiscard]] auto shards() const {
    return std::views::iota(0U, std::min(partitions_, shards_)) |
           std::views::transform([map = *this](std::uint32_t partition) { return map.shard_of(partition); });
  }

  // In ascending order.
  [[nodiscard]] auto partitions_in(ShardId shard) const {
    const std::uint32_t first = (shard + shards_ - first_shard_) % shards_;
    return std::views::iota(0U, first < partitions_ ? (partitions_ - first - 1) / shards_ + 1 : 0U) |
           std::views::transform([first, step = shards_](std::uint32_t turn) { return first + turn * step; });
  }

 private:
  ShardId first_shard_;
  std::uint32_t partitions_;
  std::uint32_t shards_;
};

}  // namespace bloomery
