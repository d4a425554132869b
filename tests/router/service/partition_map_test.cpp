#include "common/protocol/partition_map.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>
#include <vector>

#include "common/cluster/split_placement.hpp"

namespace bloomery {
namespace {

using filter::PartitionTree;

Descriptor with_origins(std::uint32_t origins, ShardId first_shard = 0) {
  const filter::Goal goal{
      .capacity = 1000, .error_rate = 0.01, .partitions = origins, .kind_id = filter::KindId::set};
  return {.goal = goal, .first_shard = first_shard, .first_layer = filter::plan(goal).value().first_layer};
}

TEST(PartitionMap, OriginsGoRoundTheShardsAndEveryViewOfThatAgrees) {
  for (const std::uint32_t shards : {1U, 3U, 64U}) {
    for (const std::uint32_t partitions : {1U, 2U, 3U, 64U, 65U, 1000U}) {
      for (const ShardId first : {0U, shards / 2, shards - 1}) {
        const PartitionMap map{with_origins(partitions, first), shards};
        std::map<ShardId, std::vector<std::uint32_t>> expected;
        for (std::uint32_t partition = 0; partition < partitions; ++partition) {
          const ShardId shard = (first + partition) % shards;
          expected[shard].push_back(partition);
          ASSERT_EQ(map.shard_of(partition), shard);
        }
        std::map<ShardId, std::vector<std::uint32_t>> found;
        for (const ShardId shard : map.shards()) {
          for (const std::uint32_t partition : map.partitions_in(shard)) found[shard].push_back(partition);
        }
        ASSERT_EQ(found, expected);
        ASSERT_EQ(map.shards_ever(), map.shards());
        for (ShardId shard = 0; shard < shards; ++shard)
          ASSERT_EQ(map.partitions_in(shard).empty(), !expected.contains(shard));
      }
    }
  }
}

// R23.
TEST(PartitionMap, EveryHashHasOnePartitionHoweverTheFilterHasSplit) {
  std::mt19937_64 random{1};
  for (const std::uint32_t origins : {1U, 3U}) {
    Descriptor filter = with_origins(origins);
    for (int turn = 0; turn < 60; ++turn) {
      const PartitionTree tree = PartitionMap{filter, 7}.tree();
      const std::vector<std::uint32_t> answering = tree.partitions();
      for (const std::uint32_t number : answering) {
        const auto [origin, span] = tree.place_of(number);
        for (const filter::KeyHash hash :
             {span.first(), span.last(), span.first() | (random() >> span.depth)})
          ASSERT_EQ(tree.partition_of(origin, hash), number);
      }
      std::vector<std::uint64_t> covered(origins);
      for (const std::uint32_t number : answering)
        covered[tree.place_of(number).origin] += 65536U >> tree.place_of(number).span.depth;
      ASSERT_THAT(covered, testing::Each(65536));

      // Often the newest, so that the tree gets deeper than its array.
      const std::uint32_t parent =
          turn % 3 == 0 ? answering[random() % answering.size()] : std::ranges::max(answering);
      if (tree.place_of(parent).span.depth == filter::Span::max_depth) continue;
      filter.splits.push_back({parent, 1, 2, turn % 5 == 0 ? Split::Status::abandoned : Split::Status::done});
      ASSERT_TRUE(filter.valid());
    }
  }
}

TEST(PartitionMap, NoDescriptorSplitsAPartitionThatDoesNotAnswer) {
  using enum Split::Status;
  const auto valid = [](std::vector<Split> splits) {
    Descriptor filter = with_origins(1);
    filter.splits = std::move(splits);
    return filter.valid();
  };
  EXPECT_TRUE(valid({{0, 0, 0, abandoned}, {0, 0, 0, done}, {4, 0, 0, under_way}}));
  EXPECT_FALSE(valid({{1, 0, 0, done}}));
  EXPECT_FALSE(valid({{0, 0, 0, done}, {0, 0, 0, under_way}}));
  EXPECT_FALSE(valid({{0, 0, 0, abandoned}, {1, 0, 0, done}}));
}

ClusterView five_nodes() {
  ClusterView view{.id = 1, .shards = 16, .replicas = 3, .alive = {1, 2, 3, 4, 5}};
  for (NodeId shard = 0; shard < view.shards; ++shard) {
    std::vector<NodeId> nodes{1 + shard % 5, 1 + (shard + 1) % 5, 1 + (shard + 2 + shard / 5 % 2) % 5};
    const NodeId leader = nodes.front();
    std::ranges::sort(nodes);
    view.records.push_back({.leader = leader, .in_sync = nodes});
  }
  return view;
}

TEST(SplitPlacement, EvensAFilterOverTheNodesAndShunsShardsThatDoNotServe) {
  ClusterView view = five_nodes();
  view.alive.erase(2);
  Descriptor filter = with_origins(1);
  for (std::uint32_t parent = 0; parent < 31; ++parent) {
    filter.splits.push_back(place_split(filter, parent, view).value());
    filter.splits.back().status = Split::Status::done;
  }
  const PartitionMap map{filter, view.shards};
  std::map<NodeId, int> held;
  for (const std::uint32_t number : map.partitions()) {
    const ShardRecord& record = view.records[map.shard_of(number)];
    EXPECT_NE(record.leader, 2U);
    for (const NodeId node : record.in_sync) ++held[node];
  }
  EXPECT_THAT(held, testing::Each(testing::Pair(testing::_, testing::Le(21))));

  view.alive.clear();
  EXPECT_FALSE(place_split(filter, 31, view));
}

}  // namespace
}  // namespace bloomery
