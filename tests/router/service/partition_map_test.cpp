#include "common/protocol/partition_map.hpp"

#include <gtest/gtest.h>

#include <map>
#include <vector>

namespace bloomery {
namespace {

TEST(PartitionMap, PartitionsGoRoundTheShardsAndEveryViewOfThatAgrees) {
  for (const std::uint32_t shards : {1U, 3U, 64U}) {
    for (const std::uint32_t partitions : {1U, 2U, 3U, 64U, 65U, 1000U}) {
      for (const ShardId first : {0U, shards / 2, shards - 1}) {
        const PartitionMap map{first, partitions, shards};
        std::map<ShardId, std::vector<std::uint32_t>> expected;
        for (std::uint32_t partition = 0; partition < partitions; ++partition) {
          const ShardId shard = (first + partition) % shards;
          expected[shard].push_back(partition);
          ASSERT_EQ(map.shard_of(partition), shard);
          ASSERT_EQ(PartitionMap::first_shard_for(partition, shard, shards), first);
        }
        std::map<ShardId, std::vector<std::uint32_t>> found;
        for (const ShardId shard : map.shards()) {
          for (const std::uint32_t partition : map.partitions_in(shard)) found[shard].push_back(partition);
        }
        ASSERT_EQ(found, expected);
        for (ShardId shard = 0; shard < shards; ++shard)
          ASSERT_EQ(map.partitions_in(shard).empty(), !expected.contains(shard));
      }
    }
  }
}

}  // namespace
}  // namespace bloomery
