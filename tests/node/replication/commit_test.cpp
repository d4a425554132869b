#include <gmock/gmock.h>

#include "tests/node/replication/cluster.hpp"

namespace bloomery::node::script {
namespace {

using testing::HasSubstr;

TEST(Commit, NeedsTheSyncOfEveryInSyncReplica) {
  Cluster cluster;
  cluster.propose(1, "a");
  cluster.sync(1);
  EXPECT_EQ(cluster.deliver(1, 2), Lines{"Append a"});
  cluster.sync(2);
  EXPECT_EQ(cluster.deliver(2, 1), Lines{"Appended 2"});
  EXPECT_EQ(cluster.applied(1), "") << "a majority is not enough";

  EXPECT_EQ(cluster.deliver(1, 3), Lines{"Append a"});
  EXPECT_EQ(cluster.deliver(3, 1), Lines{}) << "it has not synced";
  cluster.sync(3);
  EXPECT_EQ(cluster.deliver(3, 1), Lines{"Appended 2"});
  EXPECT_EQ(cluster.applied(1), "a");
}

TEST(Commit, AHeartbeatIsAnsweredWithOnlyWhatIsSynced) {
  Cluster cluster;
  cluster.propose(1, "a");
  cluster.pass(timing::heartbeat);
  cluster.tick(1);
  EXPECT_EQ(cluster.deliver(1, 2), (Lines{"Append a", "Append"}));
  EXPECT_EQ(cluster.deliver(2, 1), Lines{"Appended 1"});
}

TEST(Commit, NeedsTheLeadersOwnSync) {
  Cluster cluster;
  cluster.propose(1, "ab");
  for (const NodeId follower : {2, 3}) {
    EXPECT_EQ(cluster.deliver(1, follower), Lines{"Append ab"});
    cluster.sync(follower);
    EXPECT_EQ(cluster.deliver(follower, 1), Lines{"Appended 3"});
  }
  EXPECT_EQ(cluster.replica(1).log().commit(), 1);
  cluster.sync(1);
  EXPECT_EQ(cluster.applied(1), "ab");
}

TEST(Commit, ALostAppendIsSentAgainOnceTheFollowerSeesTheGap) {
  Cluster cluster;
  cluster.propose(1, "a");
  EXPECT_EQ(cluster.drop(1, 2), Lines{"Append a"});
  cluster.propose(1, "b");
  EXPECT_EQ(cluster.deliver(1, 2), Lines{"Append b"});
  EXPECT_EQ(cluster.deliver(2, 1), Lines{"Appended 1 rejected"});
  EXPECT_EQ(cluster.deliver(1, 2), Lines{"Append"});
  EXPECT_EQ(cluster.deliver(2, 1), Lines{"Appended 1"});
  EXPECT_EQ(cluster.deliver(1, 2), Lines{"Append ab"});
}

TEST(Commit, AFollowerLogsNothingOfAnAppendWithAMalformedEntry) {
  Cluster cluster;
  cluster.propose(1, "a!");
  EXPECT_EQ(cluster.deliver(1, 2), Lines{"Append a!"});
  EXPECT_EQ(cluster.replica(2).log().last().index, 1);
}

TEST(Commit, AFollowerTakesNoEntryWhoseMemoryItCannotReserve) {
  Cluster cluster;
  cluster.machine(3).free_bytes = 9;
  cluster.propose(1, "a", {.id = 1, .bytes = 10});
  cluster.settle();
  EXPECT_EQ(cluster.replica(3).log().last().index, 1);
  EXPECT_EQ(cluster.applied(1), "");
  EXPECT_THAT(cluster.reports(), HasSubstr("3: cannot follow 1: no memory"));

  cluster.machine(3).free_bytes = 10;
  EXPECT_TRUE(cluster.run_until([&] { return cluster.applied(3) == "a"; }));
}

TEST(Commit, EntriesWaitInOrderForAStateMachineThatIsNotReady) {
  Cluster cluster;
  cluster.machine(1).ready = false;
  cluster.propose(1, "ab");
  cluster.settle();
  EXPECT_EQ(cluster.replica(1).log().commit(), 3);
  EXPECT_EQ(cluster.applied(1), "");
  cluster.machine(1).ready = true;
  cluster.settle();
  EXPECT_EQ(cluster.applied(1), "ab");
}

TEST(Lease, EndsWithoutAnyTickOrMessage) {
  Cluster cluster;
  cluster.pass(timing::lease - timing::heartbeat);
  EXPECT_TRUE(cluster.serves(1));
  cluster.pass(timing::heartbeat);
  EXPECT_FALSE(cluster.serves(1));
}

TEST(Lease, IsNeededFromEveryFollowerAndCountsFromTheSend) {
  Cluster cluster;
  const auto exchange = [&](NodeId follower) {
    cluster.deliver(1, follower);
    return cluster.deliver(follower, 1);
  };
  cluster.pass(timing::lease);
  cluster.tick(1);
  EXPECT_EQ(exchange(2), Lines{"Appended 1"});
  EXPECT_FALSE(cluster.serves(1));

  cluster.pass(timing::lease - 1ms);
  EXPECT_EQ(exchange(3), Lines{"Appended 1"});
  EXPECT_TRUE(cluster.serves(1));
  cluster.tick(1);
  exchange(2);
  cluster.pass(1ms);
  EXPECT_FALSE(cluster.serves(1)) << "node 3 has just answered, but an old heartbeat";
}

TEST(InSyncSet, DropsASilentFollowerAndTakesItBackWithAllThatItMissed) {
  Cluster cluster;
  cluster.isolate(3);
  cluster.propose(1, "a");
  ASSERT_TRUE(cluster.run_until([&] { return cluster.applied(1) == "a"; }));
  EXPECT_EQ(cluster.record().in_sync, (Nodes{1, 2}));

  cluster.heal();
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(3); }));
  EXPECT_EQ(cluster.applied(3), "a");
  EXPECT_EQ(cluster.record().epoch, 1);
}

TEST(InSyncSet, NeverShrinksBelowAMajority) {
  Cluster cluster;
  cluster.crash(2);
  cluster.crash(3);
  cluster.propose(1, "a");
  cluster.run_for(5s);
  EXPECT_EQ(cluster.record().in_sync.size(), 2);
  EXPECT_EQ(cluster.applied(1), "");
}

TEST(InSyncSet, StillRequiresAFollowerThatTheStoreHasNotDropped) {
  Cluster cluster;
  cluster.crash(3);
  cluster.cut(1, Cluster::store);
  cluster.cut(2, Cluster::store);
  cluster.propose(1, "a");
  cluster.run_for(5s);
  EXPECT_EQ(cluster.applied(1), "");
}

TEST(InSyncSet, GrowsBeforeItShrinksWhenTheShardMoves) {
  Cluster cluster{{}, 4};
  cluster.propose(1, "a");
  cluster.set_target({1, 2, 4});
  ASSERT_TRUE(cluster.run_until([&] {
    EXPECT_GE(cluster.record().in_sync.size(), 3);
    return !cluster.machine(3).loaded();
  }));
  EXPECT_EQ(cluster.record().in_sync, (Nodes{1, 2, 4}));
  EXPECT_EQ(cluster.applied(4), "a");
}

}  // namespace
}  // namespace bloomery::node::script
