#include "common/protocol/partition_map.hpp"

#include <algorithm>
#include <numeric>

namespace bloomery {
namespace {

std::vector<ShardId> each_once(std::vector<ShardId> shards) {
  std::ranges::sort(shards);
  shards.erase(std::unique(shards.begin(), shards.end()), shards.end());
  return shards;
}

}  // namespace

PartitionMap::PartitionMap(const Descriptor& filter, std::uint32_t shards)
    : tree_(filter.goal.partitions, filter.split_parents()),
      first_shard_(filter.first_shard % shards),
      origins_(filter.goal.partitions),
      shards_(shards) {
  for (const Split& split : filter.splits)
    half_shards_.insert(half_shards_.end(), {split.lower_shard % shards, split.upper_shard % shards});
  if (tree_.numbers() == 1) {
    by_shard_ = {0};
    return;
  }
  std::vector<std::uint32_t> next(shards + 1);
  for (std::uint32_t number = 0; number < tree_.numbers(); ++number)
    next[shard_of(number) + 1] += tree_.answers(number) ? 1U : 0U;
  std::partial_sum(next.begin(), next.end(), next.begin());
  by_shard_.resize(next.back());
  for (std::uint32_t number = 0; number < tree_.numbers(); ++number) {
    if (tree_.answers(number)) by_shard_[next[shard_of(number)]++] = number;
  }
}

std::span<const std::uint32_t> PartitionMap::partitions_in(ShardId shard) const {
  return std::ranges::equal_range(by_shard_, shard, {},
                                  [this](std::uint32_t number) { return shard_of(number); });
}

std::vector<ShardId> PartitionMap::shards() const {
  std::vector<ShardId> found;
  for (const std::uint32_t number : by_shard_) {
    if (found.empty() || found.back() != shard_of(number)) found.push_back(shard_of(number));
  }
  return found;
}

std::vector<ShardId> PartitionMap::shards_ever() const {
  std::vector<ShardId> found = half_shards_;
  for (std::uint32_t origin = 0; origin < std::min(origins_, shards_); ++origin)
    found.push_back(shard_of(origin));
  return each_once(std::move(found));
}

}  // namespace bloomery
