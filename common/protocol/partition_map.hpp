#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/filter/core/partition_tree.hpp"
#include "common/protocol/descriptor.hpp"

namespace bloomery {

// Which shard holds each partition of a filter. Its origins go round the shards, from the first shard on, and
// each split says where its halves lie.
class PartitionMap {
 public:
  // The descriptor is valid. `shards` is the cluster's number, and never 0.
  PartitionMap(const Descriptor& filter, std::uint32_t shards);

  [[nodiscard]] const filter::PartitionTree& tree() const { return tree_; }

  // Of any of the tree's numbers, also one that answers no more or not yet.
  [[nodiscard]] ShardId shard_of(std::uint32_t partition) const {
    return partition < origins_ ? (first_shard_ + partition) % shards_ : half_shards_[partition - origins_];
  }

  // The partitions that answer, by shard and then by number: all, or those of one shard.
  [[nodiscard]] std::span<const std::uint32_t> partitions() const { return by_shard_; }
  [[nodiscard]] std::span<const std::uint32_t> partitions_in(ShardId shard) const;

  // Each once: those with a partition that answers, and those that may have anything of the filter.
  [[nodiscard]] std::vector<ShardId> shards() const;
  [[nodiscard]] std::vector<ShardId> shards_ever() const;

 private:
  filter::PartitionTree tree_;
  ShardId first_shard_;
  std::uint32_t origins_;
  std::uint32_t shards_;
  std::vector<ShardId> half_shards_;
  std::vector<std::uint32_t> by_shard_;
};

}  // namespace bloomery
