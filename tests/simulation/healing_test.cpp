#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <optional>

#include "common/cluster/health.hpp"
#include "node/replication/slow_disk_detector.hpp"
#include "tests/simulation/traffic.hpp"

// What a cluster does by itself about a dead node (R29) and a slow disk (R30).
namespace bloomery::sim {
namespace {

class Healing : public testing::Test {
 protected:
  static constexpr Duration replace_after = 4s;

  void begin(std::uint32_t nodes, ProtocolVersion version = newest_version, std::uint32_t shards = 5) {
    cluster_.emplace(Simulation::Options{
        .nodes = nodes, .shards = shards, .loops = 2, .version = version, .replace_after = replace_after});
    traffic_.emplace(cluster());
    pass(1s);
  }

  // No key may be lost, and all must come right.
  void TearDown() override {
    if (!traffic_) return;
    traffic().finish();
    cluster().mend();
    cluster().heal();
  }

  Simulation& cluster() { return cluster_.value(); }
  Traffic& traffic() { return traffic_.value(); }
  const ClusterView& view() { return cluster().view(); }
  NodeProcess& node(NodeId id) { return cluster().node(id); }
  void pass(Duration span) { cluster().world.run_for(span); }

  void until(const std::function<bool()>& done, Duration limit = 30s) {
    require(cluster().world.run_until(done, limit), "the story's next step never came");
  }

  bool absent(NodeId id) { return view().member(id)->absent; }

  std::ptrdiff_t sets_with(NodeId id) {
    return std::ranges::count_if(view().records,
                                 [id](const ShardRecord& record) { return record.includes(id); });
  }

  bool has_data(NodeId id, ShardId shard) { return node(id).host(shard)->shard(shard).machine.loaded(); }

  // The longest wait of an add that ends in so long.
  Duration longest_add_in(Duration span) {
    traffic().longest_add = {};
    pass(span);
    return traffic().longest_add;
  }

  void expect_served() { EXPECT_TRUE(traffic().errors.empty()) << traffic().errors.front().message; }

 private:
  std::optional<Simulation> cluster_;
  std::optional<Traffic> traffic_;
};

TEST_F(Healing, TheOthersMakeADeadNodesReplicasAnewAndOutliveASecondAndAThirdDeath) {
  begin(5);
  for (const NodeId dead : {1U, 2U}) {
    node(dead).crash();
    pass(replace_after - 1s);
    EXPECT_FALSE(absent(dead));
    traffic().longest_add = {};
    until([&] { return healthy(view()); });
    EXPECT_LT(traffic().longest_add, 100ms) << "the moves hold nobody up";
    EXPECT_TRUE(absent(dead));
    EXPECT_EQ(sets_with(dead), 0);
  }
  node(3).crash();
  pass(replace_after + 2s);
  EXPECT_FALSE(absent(3)) << "no spare is left";
  traffic().finish();
  expect_served();
}

TEST_F(Healing, EachThreadCopiesOneShardAtATime) {
  begin(4, newest_version, 32);
  traffic().finish();
  const std::ptrdiff_t lost = sets_with(1);
  node(1).crash();
  until([&] { return absent(1); });
  const auto copies = [&] { return sets_with(2) + sets_with(3) + sets_with(4); };
  const std::ptrdiff_t before = copies();
  pass(node::timing::heartbeat);
  EXPECT_LE(copies() - before, 6) << "three nodes have two threads each";
  until([&] { return healthy(view()); }, 5s);
  EXPECT_EQ(copies() - before, lost);
}

TEST_F(Healing, TheLastReplicaOfAShardFillsTheSpareNodes) {
  begin(5);
  const std::vector<NodeId> holders = view().target[0];
  node(holders[0]).crash();
  node(holders[1]).crash();
  until([&] { return healthy(view()); });
  expect_served();
}

TEST_F(Healing, ANodeThatReturnsKeepsItsCopiesUntilOthersHaveThemAndGetsItsShardsBack) {
  begin(4);
  const Placement placed = view().target;
  const auto lacks_4 = [](const ShardRecord& record) { return record.includes(1) && !record.includes(4); };
  const auto shard =
      static_cast<ShardId>(std::ranges::find_if(view().records, lacks_4) - view().records.begin());
  ASSERT_LT(shard, view().shards);
  node(1).crash();
  node(4).disk().stall(Simulation::forever, false, true);  // so that it takes no snapshot
  until([&] { return absent(1); });
  node(1).start();
  pass(replace_after - 500ms);
  ASSERT_TRUE(absent(1));
  ASSERT_FALSE(view().records[shard].includes(4));
  EXPECT_TRUE(has_data(1, shard)) << "R18";

  until([&] { return !absent(1); });
  EXPECT_EQ(view().target, placed);
  node(4).disk().mend();
  until([&] { return healthy(view()); });
  expect_served();
}

TEST_F(Healing, TimeInWhichNobodyWatchedDoesNotCount) {
  begin(4);
  traffic().finish();
  node(1).crash();
  pass(1s);
  cluster().etcd.freeze(3 * replace_after);
  pass(3 * replace_after + 1s);
  EXPECT_FALSE(absent(1)) << "etcd was away";

  for (const NodeId id : cluster().members()) node(id).crash();
  pass(3 * replace_after);
  for (const NodeId id : {2U, 3U}) node(id).start();
  pass(3 * replace_after);
  node(4).start();
  pass(replace_after - 1s);
  EXPECT_FALSE(absent(1)) << "half of the cluster was away, or all";
  until([&] { return healthy(view()); });
}

TEST_F(Healing, NobodyIsReplacedBeforeTheVersionHasRisen) {
  begin(4, oldest_version);
  node(1).crash();
  pass(replace_after + 2s);
  EXPECT_FALSE(absent(1));
  cluster().upgrade();
  until([&] { return healthy(view()); });
}

class SlowDisk : public Healing {};

class SlowDiskBy : public SlowDisk, public testing::WithParamInterface<int> {};

TEST_P(SlowDiskBy, LeavesEverySetWithinTenSecondsAndStaysOut) {
  begin(3);
  const Duration usual = longest_add_in(2s);
  node(1).disk().sync_delay = GetParam() * 1ms;
  pass(10s);
  EXPECT_EQ(sets_with(1), 0);
  EXPECT_EQ(view().slow, std::set<NodeId>{1});
  const std::vector<ShardRecord> records = view().records;
  EXPECT_LT(longest_add_in(node::SlowDiskDetector::first_wait + 2s), 2 * usual);
  EXPECT_EQ(view().records, records);
  expect_served();
}

INSTANTIATE_TEST_SUITE_P(Milliseconds, SlowDiskBy, testing::Values(100, 300, 600));

TEST_F(SlowDisk, IsFoundByOneAddAndLeavesTheIdleShardsToo) {
  begin(3);
  traffic().finish();
  pass(15s);
  node(1).disk().sync_delay = 300ms;
  cluster().router(0).ask([](Router& router) {
    static constexpr std::array<std::string_view, 1> key{"the only one"};
    test::write_keys<request::Add>(router, "orders", key, {}, [](const KeyResult& /*any*/) {});
  });
  until([&] { return sets_with(1) == 0; }, 10s);
  pass(30s);
  EXPECT_EQ(sets_with(1), 0);
  node(1).disk().mend();
  until([&] { return healthy(view()); }, 10s);
}

TEST_F(SlowDisk, ExpelsNobodyIfAllOrMostAreSlowOrOneHasAHiccup) {
  begin(3);
  const std::vector<ShardRecord> records = view().records;
  for (int hiccup = 0; hiccup < 2; ++hiccup) {
    node(1).disk().sync_delay = 200ms;
    pass(2s);
    node(1).disk().mend();
    pass(1500ms);
  }
  for (const NodeId id : cluster().members()) node(id).disk().sync_delay = 200ms;
  pass(6s);
  node(3).disk().mend();
  pass(6s);
  EXPECT_EQ(view().records, records);
  expect_served();
}

TEST_F(SlowDisk, IsTakenBackAtOnceWhenAShardCannotDoWithoutIt) {
  begin(4);
  node(1).disk().sync_delay = 100ms;
  until([&] { return sets_with(1) == 0; });
  node(2).crash();
  EXPECT_LT(longest_add_in(3s), 2500ms);
  EXPECT_EQ(sets_with(2), 0);
  EXPECT_GT(sets_with(1), 0);
  EXPECT_EQ(view().slow, std::set<NodeId>{1});

  node(2).start();
  until([&] { return sets_with(1) == 0; });
  expect_served();
}

}  // namespace
}  // namespace bloomery::sim
