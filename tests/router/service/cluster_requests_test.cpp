#include <algorithm>

#include "node/shard/payload.hpp"
#include "tests/router/service/scripted_cluster.hpp"

namespace bloomery::test {
namespace {

class RecordingAdmin final : public ClusterAdmin {
 public:
  void drain(std::string /*name*/, Done<void> done) override { done({}); }
  void undrain(std::string /*name*/, Done<void> done) override { done({}); }
  void remove(std::string /*name*/, Done<void> done) override { done({}); }
  void restore(ClusterView view, Done<void> done) override {
    restored = std::move(view);
    done({});
  }

  std::optional<ClusterView> restored;
};

class OperatorStory : public ::testing::Test {
 protected:
  OperatorStory() { requests.set_admin(&admin); }

  std::vector<Comparison> verify() {
    return cluster.await<Result<std::vector<Comparison>>>([&](auto done) { requests.verify(0, 1024, done); })
        .value();
  }

  std::vector<ShardId> unequal_shards() {
    std::vector<ShardId> shards;
    for (const Comparison& comparison : verify()) {
      if (!comparison.equal()) shards.push_back(comparison.shard);
    }
    return shards;
  }

  Result<Recovery> recover(const RecoveryOptions& options = {}) {
    return cluster.await<Result<Recovery>>([&](auto done) { requests.recover(options, done); });
  }

  // Lets `change` alter what a node reports.
  void alter_reports(const std::function<void(NodeId, ShardId, response::Report&)>& change) {
    cluster.network = [this, change](NodeId node, const Call& call) {
      Reply reply = cluster.serve(node, call);
      if (auto* report = std::get_if<response::Report>(&reply.response)) change(node, call.shard, *report);
      return reply;
    };
  }

  void lose_store() {
    ClusterView last_good = cluster.truth;
    last_good.store_lost = true;
    cluster.publish(last_good);
  }

  void start_after_the_loss() {
    cluster.publish(
        {.store_lost = true, .present = cluster.truth.present, .cluster_of = cluster.truth.cluster_of});
  }

  ScriptedCluster cluster{10};
  ClusterRequests& requests = cluster.router.cluster();
  RecordingAdmin admin;
};

TEST_F(OperatorStory, VerifyFindsTheOneShardWhoseReplicasDiffer) {
  cluster.publish();
  const Settings settings{.goal = {.capacity = 100, .error_rate = 0.01, .partitions = 10}};
  const Descriptor filter =
      cluster
          .await<Result<Creation>>([&](auto done) {
            cluster.router.catalog().create("f", settings, writer(cluster.router), done);
          })
          .value()
          .description.descriptor;
  EXPECT_EQ(verify().size(), 10);
  EXPECT_TRUE(unequal_shards().empty());

  for (NodeId node = 1; node <= 3; ++node) {
    node::ShardState& state = cluster.state(node, filter.first_shard);
    const auto keys = std::make_shared<KeyBatch>(KeyBatch{{filter.id, 0}, {{0, 1}}, {node == 2 ? 7U : 8U}});
    state.apply({{1, state.applied().index + 1},
                 cluster.shard_time,
                 {},
                 node::payload_of(command::Add{{.deadline = 2h}, keys})});
  }
  EXPECT_EQ(unequal_shards(), std::vector{filter.first_shard});
}

TEST_F(OperatorStory, VerifyWaitsForALaggingReplicaAndStartsAgainForOneThatSkippedTheDigest) {
  cluster.publish();
  const Instant caught_up = cluster.now() + 500ms;
  alter_reports([&](NodeId node, ShardId shard, response::Report& report) {
    if (node == 2 && shard == 0 && cluster.now() < caught_up) report = {};
    if (node == 3 && shard == 1 && report.digest.index == 1) report.digest = {};
  });
  const auto comparisons = verify();
  EXPECT_TRUE(std::ranges::all_of(comparisons, &Comparison::equal));
  EXPECT_EQ(comparisons[0].index, 1);
  EXPECT_EQ(comparisons[1].index, 2);
}

TEST_F(OperatorStory, TwoVerifiesAtOnceBothFinish) {
  cluster.publish();
  bool first_equal = false;
  requests.verify(0, 10,
                  [&](const auto& all) { first_equal = std::ranges::all_of(*all, &Comparison::equal); });
  EXPECT_TRUE(unequal_shards().empty());
  EXPECT_TRUE(first_equal);
}

TEST_F(OperatorStory, VerifyNamesASilentReplicaUnlessItLeavesTheSet) {
  cluster.publish();
  cluster.frozen = {3};
  std::vector<Comparison> comparisons;
  requests.verify(0, 2, [&](const auto& all) { comparisons = *all; });
  cluster.run_for(500ms);
  cluster.truth.records[1] = {2, 1, 1, {1, 2}};
  cluster.publish();
  cluster.run_for(11s);
  EXPECT_TRUE(mentions(comparisons.at(0).error.value(), "n3"));
  EXPECT_FALSE(comparisons.at(0).equal());
  EXPECT_TRUE(comparisons.at(1).equal());
}

TEST_F(OperatorStory, RecoverLeavesAWholeStoreAlone) {
  cluster.publish();
  EXPECT_FALSE(recover().value().restored);
  EXPECT_FALSE(admin.restored);
}

TEST_F(OperatorStory, RecoverTakesTheNewestRecordThatAnyReplicaKnows) {
  cluster.publish();
  const ShardRecord newest{9, 4, 3, {2, 3}};
  alter_reports([&](NodeId node, ShardId shard, response::Report& report) {
    if (node == 3 && shard == 6) report.record = newest;
  });
  EXPECT_TRUE(recover().value().restored);
  EXPECT_EQ(admin.restored.value().records.at(6), newest);
}

TEST_F(OperatorStory, RecoverDoesNotTakeALeadersWordWhileAFollowerIsMissing) {
  lose_store();
  cluster.dead = {3};
  const Error error = recover().error();
  EXPECT_TRUE(error.code == ErrorCode::precondition_failed && mentions(error, "from n3,")) << error.message;
  EXPECT_FALSE(admin.restored);
  EXPECT_EQ(recover({.force = true}).value().view.members, cluster.truth.members);
}

TEST_F(OperatorStory, RecoverCannotBeForcedWithAMajorityMissing) {
  for (const NodeId node : {2U, 3U}) cluster.truth.cluster_of.erase(node);
  lose_store();
  cluster.dead = {2, 3};
  EXPECT_TRUE(mentions(recover().error(), "n2, n3"));
  const Loss loss = recover({.force = true}).value().loss;
  EXPECT_EQ(loss.shards.size(), 10);
  EXPECT_EQ(loss.shards.at(0).silent, (std::vector<std::string>{"n2", "n3"}));
  EXPECT_FALSE(loss.accepted || admin.restored);
}

TEST_F(OperatorStory, RecoverTakesNodesThatItCannotReachForNoLoss) {
  cluster.dead = {2, 3};
  lose_store();
  EXPECT_TRUE(mentions(recover({.force = true}).error(), "n2, n3, which etcd has as running"));
  EXPECT_TRUE(mentions(recover({.accept_loss = true}).error(), "n2, n3, which etcd has as running"));
  EXPECT_FALSE(admin.restored);
}

TEST_F(OperatorStory, RecoverRestoresTheHighestMarkThatTheRouterOrAReplicaKnows) {
  const auto set_marks = [](NodeId node, ShardId shard, response::Report& report) {
    report.last = {1, 9};
    report.mark = node == 3 && shard < 2 ? LogPosition{1, 7} : LogPosition{};
  };
  alter_reports(set_marks);
  cluster.truth.marks = {{0, {1, 8}}, {1, {1, 6}}};
  lose_store();
  ASSERT_TRUE(recover());
  EXPECT_EQ(admin.restored.value().marks, (Marks{{0, {1, 8}}, {1, {1, 7}}}));
}

TEST_F(OperatorStory, RecoverNeedsNoWordFromANodeThatIsInNoSet) {
  for (ShardRecord& record : cluster.truth.records) record.in_sync = {1, 2};
  lose_store();
  cluster.dead = {3};
  EXPECT_TRUE(recover().value().restored);
}

TEST_F(OperatorStory, ARouterThatStartedAfterTheLossRebuildsAllFromTheNodes) {
  cluster.elect(4, 2);
  start_after_the_loss();
  ASSERT_TRUE(recover());
  const ClusterView& restored = admin.restored.value();
  EXPECT_EQ(std::tie(restored.id, restored.shards, restored.replicas), std::tuple(42, 10, 3));
  EXPECT_EQ(restored.members, cluster.truth.members);
  EXPECT_EQ(restored.records, cluster.truth.records);
}

TEST_F(OperatorStory, RecoverDoesNotTakeSilenceForTheEndOfTheShards) {
  cluster.network = [this](NodeId node, const Call& call) {
    return call.shard < 6 ? std::optional{cluster.serve(node, call)} : std::nullopt;
  };
  start_after_the_loss();
  EXPECT_TRUE(mentions(recover({.force = true}).error(), "shard 6"));
}

TEST_F(OperatorStory, RecoverDoesNotGuessWhetherSetsOfTwoAreWhole) {
  for (ShardRecord& record : cluster.truth.records) record.in_sync = {1, 2};
  start_after_the_loss();
  EXPECT_TRUE(mentions(recover().error(), "--replicas"));
  EXPECT_EQ(recover({.replicas = 3}).value().view.replicas, 3);
}

TEST_F(OperatorStory, RecoverDoesNotChooseBetweenTwoClusters) {
  cluster.truth.cluster_of[3] = 43;
  start_after_the_loss();
  EXPECT_TRUE(mentions(recover().error(), "several clusters"));
}

TEST_F(OperatorStory, WithoutAnAdminOnlyVerifyWorks) {
  requests.set_admin(nullptr);
  cluster.publish();
  EXPECT_TRUE(mentions(recover().error(), "bloomery serve"));
  EXPECT_TRUE(unequal_shards().empty());
}

}  // namespace
}  // namespace bloomery::test
