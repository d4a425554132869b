#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "common/cluster/embedded_store.hpp"
#include "common/cluster/health.hpp"
#include "common/cluster/placement.hpp"

namespace bloomery {
namespace {

constexpr std::uint32_t shards = 64;
constexpr int namings = 20;

// Node `i + 1` is in zone `i % zones`.
std::vector<Member> members(std::size_t count, std::size_t zones = 0, int naming = 0) {
  std::vector<Member> made;
  for (std::size_t i = 0; i < count; ++i) {
    made.push_back({.id = i + 1,
                    .name = "rack" + std::to_string(naming) + "-node" + std::to_string(i),
                    .zone = zones == 0 ? "" : "zone" + std::to_string(i % zones)});
  }
  return made;
}

std::map<NodeId, std::size_t> loads(const Placement& placement) {
  std::map<NodeId, std::size_t> load;
  for (const auto& holders : placement) {
    for (const NodeId node : holders) ++load[node];
  }
  return load;
}

std::size_t copies_needed(const Placement& before, const Placement& after) {
  std::size_t copies = 0;
  for (std::size_t shard = 0; shard < after.size(); ++shard) {
    for (const NodeId node : after[shard]) copies += std::ranges::count(before[shard], node) == 0;
  }
  return copies;
}

void expect_even(std::size_t nodes, std::size_t zones, int naming) {
  SCOPED_TRACE(testing::Message() << nodes << " nodes, " << zones << " zones, naming " << naming);
  const Placement placement = place(members(nodes, zones, naming), shards, 3);
  std::map<NodeId, std::size_t> led;
  for (const auto& holders : placement) {
    ASSERT_EQ(std::set(holders.begin(), holders.end()).size(), 3U);
    ++led[holders.front()];
    if (zones == 0) continue;
    std::set<std::size_t> used;
    for (const NodeId node : holders) used.insert(node % zones);
    EXPECT_EQ(used.size(), std::min<std::size_t>(zones, 3));
  }
  for (const auto& [node, load] : loads(placement)) {
    EXPECT_LE(load, 1.2 * shards * 3 / nodes);
    EXPECT_GE(led[node], shards / nodes);
    EXPECT_LE(led[node], shards / nodes + 1);
  }
}

TEST(Placement, LoadsAndLeadersAreEvenInNoZonesOrEqualOnes) {
  for (int naming = 0; naming < namings; ++naming) {
    for (std::size_t nodes = 3; nodes <= 12; ++nodes) {
      for (std::size_t zones = 0; zones <= nodes; ++zones) {
        if (zones == 0 || nodes % zones == 0) expect_even(nodes, zones, naming);
      }
    }
  }
}

TEST(Placement, AJoinMovesLittleMoreThanTheNewcomersShare) {
  for (const std::size_t zones : {0, 3}) {
    for (std::size_t nodes = 4; nodes <= 12; ++nodes) {
      double copies = 0;
      for (int naming = 0; naming < namings; ++naming) {
        copies += copies_needed(place(members(nodes - 1, zones, naming), shards, 3),
                                place(members(nodes, zones, naming), shards, 3));
      }
      EXPECT_LE(copies / namings, 1.5 * shards * 3 / nodes) << nodes << " nodes, " << zones << " zones";
    }
  }
}

TEST(Placement, ANodeAloneInOneOfThreeZonesHoldsEveryShard) {
  EXPECT_EQ(loads(place(members(5, 3), shards, 3))[3], shards);
}

TEST(Placement, AReplacementInheritsItsPredecessorsShardsWhateverTheOrder) {
  std::vector<Member> cluster = members(7, 3);
  Placement expected = place(cluster, shards, 3);
  for (auto& holders : expected) std::ranges::replace(holders, NodeId{2}, NodeId{99});
  cluster[1].id = 99;
  std::ranges::reverse(cluster);
  EXPECT_EQ(place(cluster, shards, 3), expected);
}

TEST(Placement, ADrainingMemberGetsNothingUnlessTooFewOthersRemain) {
  std::vector<Member> cluster = members(4);
  cluster[0].draining = true;
  EXPECT_FALSE(loads(place(cluster, shards, 3)).contains(1));

  cluster[1].draining = true;
  const Placement placement = place(cluster, shards, 3);
  auto load = loads(placement);
  EXPECT_EQ(load[1] + load[2], shards);
  for (const auto& holders : placement) EXPECT_GT(holders.front(), 2U);
}

TEST(Placement, AnyClusterGetsAsManyDistinctNodesAsItCan) {
  std::mt19937 random{1};
  for (int round = 0; round < 500; ++round) {
    std::vector<Member> cluster = members(random() % 15);
    for (Member& member : cluster) {
      member.zone = std::string(random() % 4, 'z');
      member.draining = random() % 5 == 0;
    }
    const std::uint32_t count = 1 + random() % 100;
    const std::uint32_t replicas = 1 + random() % 7;
    const Placement placement = place(cluster, count, replicas);
    ASSERT_EQ(placement.size(), count);
    for (const auto& holders : placement) {
      ASSERT_EQ(holders.size(), std::min<std::size_t>(replicas, cluster.size()));
      ASSERT_EQ(std::set(holders.begin(), holders.end()).size(), holders.size());
    }
  }
}

// Processes of two versions that disagreed would move shards back and forth.
TEST(Placement, IsPinned) {
  EXPECT_EQ(place(members(5), 4, 3), (Placement{{5, 3, 4}, {4, 5, 2}, {2, 3, 1}, {1, 2, 5}}));
}

ClusterView settled_cluster() {
  ClusterView view{.id = 7, .shards = 8, .replicas = 3, .members = members(4), .alive = {1, 2, 3, 4}};
  view.target = place(view.members, view.shards, view.replicas);
  view.records = founding_records(view.target);
  for (ShardRecord& record : view.records) record.epoch = 1;
  return view;
}

TEST(Health, NeedsEveryShardWhereItBelongsOnLiveNodes) {
  EXPECT_TRUE(healthy(settled_cluster()));
  const std::map<std::string, void (*)(ClusterView&)> flaws{
      {"unfounded", [](ClusterView& view) { view = {}; }},
      {"store lost", [](ClusterView& view) { view.store_lost = true; }},
      {"no election yet", [](ClusterView& view) { view.records[3].epoch = 0; }},
      {"a replica short", [](ClusterView& view) { view.records[3].in_sync.pop_back(); }},
      {"a replica over", [](ClusterView& view) { view.records[3].in_sync.push_back(9); }},
      {"another leader", [](ClusterView& view) { view.records[3].leader = view.target[3][1]; }},
      {"a node down", [](ClusterView& view) { view.alive.erase(2); }},
      {"too few members", [](ClusterView& view) { view.replicas = 5; }},
  };
  for (const auto& [flaw, apply] : flaws) {
    ClusterView view = settled_cluster();
    apply(view);
    EXPECT_FALSE(healthy(view)) << flaw;
  }
}

TEST(Health, AMemberIsDrainedOnceItsLastShardHasMoved) {
  ClusterView view = settled_cluster();
  Member& member = view.members[0];
  const auto state = [&] {
    return to_string(assess(view, {.nodes = {{member.id, Instant{}}}}, {}, Instant{}).nodes[0].state);
  };
  EXPECT_EQ(state(), "up");
  member.draining = true;
  view.target = place(view.members, view.shards, view.replicas);
  EXPECT_EQ(state(), "draining");
  view.records = founding_records(view.target);
  EXPECT_EQ(state(), "drained");
  view.alive.erase(member.id);
  EXPECT_EQ(state(), "down");
}

TEST(EmbeddedStore, TakesARestartedReplicasWordAndRefusesAStaleSwap) {
  EmbeddedStore store{7, {.id = 1, .name = "local"}, 4};
  SharedView view;
  store.subscribe([&](SharedView next) { view = std::move(next); });
  EXPECT_EQ(view->records.at(2), (ShardRecord{0, 0, 1, {1}}));

  const ShardRecord on_disk{5, 5, 1, {1}};
  const ShardRecord next{6, 6, 1, {1}};
  SwapResult result;
  store.swap({{2, on_disk, next, [&](SwapResult given) { result = std::move(given); }}});
  EXPECT_EQ(result.outcome, SwapOutcome::swapped);
  EXPECT_EQ(view->records[2], next);

  store.swap({{2, on_disk, next, [&](SwapResult given) { result = std::move(given); }}});
  EXPECT_EQ(result.outcome, SwapOutcome::refused);
  EXPECT_EQ(result.current, next);
}

TEST(EmbeddedStore, ASubscriberMaySwapAndStillSeesViewsInOrder) {
  EmbeddedStore store{7, {.id = 1, .name = "local"}, 1};
  std::vector<Epoch> seen;
  store.subscribe([&](const SharedView& view) {
    const ShardRecord& held = view->records[0];
    if (held.epoch < 3) store.swap({{0, held, {held.version + 1, held.epoch + 1, 1, {1}}, [](auto) {}}});
    seen.push_back(held.epoch);
  });
  EXPECT_EQ(seen, (std::vector<Epoch>{0, 1, 2, 3}));
}

}  // namespace
}  // namespace bloomery
