#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "common/filter/core/layered_state.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/scrub/scrub_slice.hpp"
#include "router/cluster/replica_watch.hpp"
#include "tests/simulation/await.hpp"
#include "tests/simulation/directory.hpp"
#include "tests/simulation/traffic.hpp"

// Damage that no client's request would find.
namespace bloomery::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

class QuietDamage : public testing::Test {
 protected:
  // One shard, whose checkpoints hold every key of one filter.
  void start(std::uint32_t replicas, bool cold, filter::KindId kind = filter::KindId::bloom) {
    node::Tuning tuning{.checkpoint_log_bytes = 1, .scrub_period = scrub_period};
    if (cold) tuning.resident_bytes = 0;
    cluster.emplace(
        Simulation::Options{.nodes = replicas, .replicas = replicas, .shards = 1, .tuning = tuning});
    cluster->heal();
    const Settings settings{
        .goal = {.capacity = 1000, .error_rate = 0.001, .partitions = 1, .kind_id = kind}};
    id = await<Result<Creation>>(*cluster, 0,
                                 [&](Router& router, auto done) {
                                   router.catalog().create("f", settings, test::writer(router), done);
                                 })
             .value()
             .description.descriptor.id;
    for (int key = 0; key < 500; ++key) keys.push_back(words.emplace_back(std::to_string(key)));
    for (int repeats = 0; repeats < 10; ++repeats) {
      ASSERT_FALSE(await<KeyResult>(*cluster, 0, [&](Router& router, auto done) {
                     test::write_keys<request::Add>(router, "f", keys, {}, done);
                   }).error);
    }
    cluster->world.run_for(60s);
    for (const NodeId node : cluster->members()) ASSERT_EQ(shard_on(node).state().knows(id), !cold);
  }

  const node::HostedShard& shard_on(NodeId node) { return cluster->node(node).host()->shard(0); }
  node::RepairCounts repairs_on(NodeId node) { return cluster->node(node).host()->repairs(); }
  node::Database& pages_of(NodeId node) { return cluster->node(node).disk().database(Directory::pages); }

  void spoil_a_page(NodeId node) {
    node::Batch batch;
    const auto spoil = [&batch](std::string_view key, std::string_view value) {
      if (!node::checkpoint::is_page_key(key.substr(sizeof(ShardId)))) return true;
      std::string bytes{value};
      bytes.back() ^= 1;
      batch.put(std::string{key}, bytes);
      return false;
    };
    ASSERT_TRUE(
        pages_of(node).snapshot()->scan(node::make_key(ShardId{0}), node::make_key(ShardId{1}), spoil));
    ASSERT_TRUE(pages_of(node).write(batch) && pages_of(node).sync());
    ASSERT_TRUE(is_damaged(node));
  }

  bool is_damaged(NodeId node) {
    return node::scrub_slice(pages_of(node), 0, "", SIZE_MAX).damage.has_value();
  }

  void expect_loaded_for(Duration span, std::ptrdiff_t least) {
    const auto loaded = [this](NodeId node) {
      return cluster->node(node).host() != nullptr && shard_on(node).machine.loaded();
    };
    for (; span > 0s; span -= 1ms) {
      cluster->world.run_for(1ms);
      ASSERT_GE(std::ranges::count_if(cluster->members(), loaded), least);
    }
  }

  NodeId follower(NodeId nth) { return (cluster->view().records[0].leader - 1 + nth) % 3 + 1; }

  void expect_every_key() {
    const auto answers = await<Result<std::vector<filter::Answer>>>(
        *cluster, 0, [&](Router& router, auto done) { test::check_keys(router, "f", keys, done); });
    ASSERT_TRUE(answers) << answers.error().message;
    EXPECT_THAT(*answers, testing::Each(filter::Answer::yes));
  }

  void expect_every_key_after_a_power_cut() {
    for (const NodeId node : cluster->members()) cluster->node(node).crash();
    cluster->heal();
    for (const NodeId node : cluster->members()) EXPECT_FALSE(is_damaged(node)) << node;
    expect_every_key();
  }

  std::optional<Simulation> cluster;
  std::optional<Duration> scrub_period = 5s;
  FilterId id = 0;
  std::deque<std::string> words;
  std::vector<std::string_view> keys;
};

TEST_F(QuietDamage, OnEveryReplicaAtOnceIsRepairedFromMemoryWithNoFailover) {
  ASSERT_NO_FATAL_FAILURE(start(3, false));
  const ShardRecord before = cluster->view().records[0];
  for (const NodeId node : cluster->members()) spoil_a_page(node);
  cluster->world.run_for(12s);
  for (const NodeId node : cluster->members()) EXPECT_EQ(repairs_on(node).from_memory, 1);
  EXPECT_EQ(cluster->view().records[0], before);
  expect_every_key_after_a_power_cut();
}

TEST_F(QuietDamage, OfASoleReplicasTableIsRepairedFromMemory) {
  ASSERT_NO_FATAL_FAILURE(start(1, false, filter::KindId::set));
  spoil_a_page(1);
  cluster->world.run_for(7s);
  expect_every_key_after_a_power_cut();
}

TEST_F(QuietDamage, OfAColdFilterIsRepairedFromAPeerOnOneNodeAfterAnother) {
  ASSERT_NO_FATAL_FAILURE(start(3, true));
  for (const NodeId node : cluster->members()) {
    spoil_a_page(node);
    cluster->world.run_for(12s);
    EXPECT_EQ(repairs_on(node).from_peer, 1);
  }
  expect_every_key_after_a_power_cut();
}

TEST_F(QuietDamage, ThatNoPeerCanRepairIsReportedAndTheReplicaIsKeptUntilOneCan) {
  ASSERT_NO_FATAL_FAILURE(start(3, true));
  cluster->node(2).crash();
  cluster->node(3).crash();
  spoil_a_page(1);
  cluster->world.run_for(12s);
  EXPECT_GT(repairs_on(1).impossible, 0);
  EXPECT_TRUE(shard_on(1).machine.loaded());
  cluster->heal();
  cluster->world.run_for(12s);
  expect_every_key_after_a_power_cut();
}

TEST_F(QuietDamage, OnTwoReplicasAtOnceNeverCostsTheShardItsMajority) {
  for (const NodeId other : {NodeId{0}, NodeId{2}}) {
    keys.clear();
    ASSERT_NO_FATAL_FAILURE(start(3, true));
    spoil_a_page(follower(1));
    spoil_a_page(follower(other));
    ASSERT_NO_FATAL_FAILURE(expect_loaded_for(30s, 2));
    expect_every_key_after_a_power_cut();
  }
}

TEST_F(QuietDamage, TakesNoReplicaOutOfAMinimalSet) {
  ASSERT_NO_FATAL_FAILURE(start(3, true));
  const NodeId damaged = follower(1);
  cluster->node(follower(2)).crash();
  cluster->world.run_for(3s);
  spoil_a_page(damaged);
  ASSERT_NO_FATAL_FAILURE(expect_loaded_for(12s, 2));
  EXPECT_GT(repairs_on(damaged).impossible, 0);
}

TEST_F(QuietDamage, TakesNoReplicaOutWhileEtcdIsDown) {
  ASSERT_NO_FATAL_FAILURE(start(3, true));
  const ShardRecord before = cluster->view().records[0];
  cluster->etcd.freeze(20s);
  spoil_a_page(follower(0));
  spoil_a_page(follower(1));
  ASSERT_NO_FATAL_FAILURE(expect_loaded_for(15s, 3));
  EXPECT_EQ(cluster->view().records[0], before);
  EXPECT_GT(repairs_on(before.leader).impossible, 0);
}

TEST_F(QuietDamage, ThatARefillMeetsAtItsSourceIsRepairedFromMemory) {
  scrub_period.reset();
  ASSERT_NO_FATAL_FAILURE(start(3, false));
  const NodeId leader = follower(0);
  spoil_a_page(leader);
  spoil_a_page(follower(1));
  cluster->replace(follower(2));
  cluster->heal();
  EXPECT_EQ(repairs_on(leader).from_memory, 1);
  EXPECT_FALSE(is_damaged(leader));
  expect_every_key();
}

// Both routers watch, by one time of day.
class Watched : public testing::Test, public Clock {
 protected:
  static constexpr Duration period = 8s;

  [[nodiscard]] Instant now() const override { return Instant{cluster.world.now()}; }

  void watch_from(std::size_t router) {
    watches.emplace_back(*this, period, watches.size());
    cluster.router(router).every(100ms, [this, router, &watch = watches.back()] {
      cluster.router(router).ask([this, &watch](Router& its) {
        watch.on_tick(its.cluster().verifier());
        alarms += watch.differing().size();
      });
    });
  }

  const node::ShardState& state_on(NodeId node, ShardId shard) {
    return cluster.node(node).host(shard)->shard(shard).state();
  }

  std::deque<ReplicaWatch> watches;
  std::size_t alarms = 0;
  Simulation cluster{{.nodes = 3, .shards = 2, .tuning = {.checkpoint_log_bytes = 2000, .slice_bytes = 100}}};
};

TEST_F(Watched, AFlippedBitInMemoryIsReportedUntilItsNodeIsReplaced) {
  Traffic traffic{cluster};
  cluster.world.run_for(1s);
  traffic.finish();
  watch_from(0);
  cluster.world.run_for(2 * period);
  ASSERT_EQ(alarms, 0);

  const node::Partition& partition = state_on(2, 1).partitions().resident().begin()->second;
  const auto page = dynamic_cast<const filter::LayeredState&>(*partition.state).page({0, 0});
  const_cast<std::byte&>(page.front()) ^= std::byte{1};
  cluster.world.run_for(2 * period);
  EXPECT_THAT(watches[0].differing(), ElementsAre(Pair(1, ElementsAre("n2"))));

  // A router that has just started need not wait for that shard's turn.
  watch_from(1);
  cluster.world.run_for(1900ms);
  EXPECT_EQ(watches[1].differing(), watches[0].differing());

  cluster.node(2).crash();
  cluster.world.run_for(2 * period);
  EXPECT_EQ(watches[0].differing().size(), 1);
  cluster.replace(2);
  cluster.heal();
  cluster.world.run_for(period);
  for (const ReplicaWatch& watch : watches) EXPECT_THAT(watch.differing(), IsEmpty());
}

TEST_F(Watched, ManyRoutersShareTheirDigests) {
  cluster.heal();
  for (std::size_t watch = 0; watch < 8; ++watch) watch_from(watch % 2);
  cluster.world.run_for(period);
  const LogIndex before = state_on(1, 0).applied().index;
  cluster.world.run_for(10 * period);
  EXPECT_THAT(state_on(1, 0).applied().index - before, testing::AllOf(testing::Ge(9), testing::Le(20)));
}

TEST_F(Watched, NoAlarmIsRaisedByFailoversMovesOrAnOperatorsOwnVerify) {
  Traffic traffic{cluster};
  watch_from(0);
  watch_from(1);
  cluster.router(1).every(300ms, [this] {
    cluster.router(1).ask(
        [](Router& router) { router.cluster().verify(0, 2, [](const auto& /*found*/) {}); });
  });
  for (NodeId node = 1; node <= 3; ++node) {
    cluster.node(node).crash();
    cluster.world.run_for(1500ms);
    cluster.node(node).start();
    cluster.world.run_for(2s);
  }
  cluster.join();
  cluster.drain(1);
  cluster.world.run_for(5s);
  EXPECT_EQ(alarms, 0);
  EXPECT_THAT(metrics::render(), testing::ContainsRegex("comparisons_total\\{outcome=\"equal\"\\} [1-9]"));
}

}  // namespace
}  // namespace bloomery::sim
