#include <gmock/gmock.h>

#include "tests/node/replication/cluster.hpp"

namespace bloomery::node::script {
namespace {

TEST(Election, AFollowerTakesOverFromALeaderThatCrashed) {
  Cluster cluster;
  cluster.propose(1, "a");
  cluster.settle();
  cluster.crash(1);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(2); }));
  EXPECT_EQ(cluster.record().epoch, 2);
  EXPECT_EQ(cluster.record().in_sync, (Nodes{2, 3}));
  EXPECT_EQ(cluster.applied(2), "a");
}

TEST(Election, APreVoteKeepsAFollowerThatIsCutOffFromDeposingAGoodLeader) {
  Cluster cluster;
  cluster.cut(1, 3);
  cluster.cut(1, Cluster::store);  // so that node 3 stays in the set
  for (Duration waited{}; waited < timing::election_timeout(timing::lease) + 2 * timing::election_stagger;) {
    cluster.pass(timing::tick);
    waited += timing::tick;
    cluster.tick(3);
  }
  EXPECT_EQ(cluster.deliver(3, 2), Lines{"PreVote"});
  EXPECT_EQ(cluster.deliver(2, 3), Lines{"PreVoteReply"});
  cluster.run_for(timing::pre_vote);
  EXPECT_EQ(cluster.record().epoch, 1);
}

TEST(Election, AFollowerThatReachesOnlyTheStoreDoesNotTakeAnEpoch) {
  Cluster cluster;
  cluster.crash(1);
  cluster.cut(2, 3);
  cluster.run_for(5s);
  EXPECT_EQ(cluster.record().epoch, 1);
}

TEST(Election, AReplicaThatIsOutOfSyncNeverLeads) {
  Cluster cluster;
  cluster.isolate(3);
  ASSERT_TRUE(cluster.run_until([&] { return !cluster.record().includes(3); }));
  cluster.crash(1);
  cluster.heal();
  cluster.cut(2, Cluster::store);
  cluster.run_for(5s);
  EXPECT_EQ(cluster.record().leader, 1);
}

TEST(Election, TheWinnerWaitsUntilTheOldLeadersLeaseHasEnded) {
  Cluster cluster;
  cluster.set_target({2, 1, 3});
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(2); }));

  // Node 1 is invited back, and node 2 is cut off before it hears any more.
  cluster.set_target({1, 2, 3});
  cluster.settle();
  for (Lines sent; std::ranges::count(sent, "TakeOver") == 0; sent = cluster.deliver(2, 1)) {
    cluster.settle();
    cluster.pass(timing::tick);
    for (const NodeId id : {1, 2, 3}) cluster.tick(id);
  }
  cluster.isolate(2);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.replica(1).leader() != nullptr; }));
  EXPECT_TRUE(cluster.serves(2));
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(1); }));
  EXPECT_FALSE(cluster.serves(2));
}

TEST(Election, ANodeThatRestartsWaitsOutTheLongestLeaseThatItMayHaveGranted) {
  Cluster cluster{{.lease = timing::longest_lease}};
  cluster.crash(2);
  cluster.start(2, true);
  cluster.isolate(1);
  cluster.replica(2).on_message({0, 1, cluster.record(), message::TakeOver{}});
  ASSERT_TRUE(cluster.run_until([&] { return cluster.replica(2).leader() != nullptr; }));
  EXPECT_TRUE(cluster.serves(1));
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(2); }));
  EXPECT_FALSE(cluster.serves(1));
}

TEST(Election, AShortLeaseDoesNotEndALongOneThatWasGrantedBeforeIt) {
  const Instant start{1h};
  GrantedLeases leases;
  leases.grant(1, 1, start, timing::longest_lease);
  leases.grant(1, 1, start + 100ms, timing::lease);
  EXPECT_FALSE(leases.all_expired(start + 1499ms));
  EXPECT_TRUE(leases.all_expired(start + 1500ms));
}

TEST(Election, ATransferToTheTargetWaitsForNoLease) {
  Cluster cluster;
  cluster.run_for(timing::probation);
  cluster.set_target({2, 1, 3});
  cluster.run_for(timing::heartbeat);
  EXPECT_TRUE(cluster.serves(2));
  EXPECT_EQ(cluster.replica(1).leader(), nullptr);
}

TEST(Election, TheWinnerAdoptsTheLatestLogAmongItsPeers) {
  Cluster cluster;
  cluster.propose(1, "a");
  cluster.deliver(1, 3);
  cluster.crash(1);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(2); }));
  EXPECT_EQ(cluster.applied(2), "a");
}

TEST(Election, ADeposedLeaderTruncatesWhatItNeverCommitted) {
  Cluster cluster;
  cluster.isolate(1);
  cluster.propose(1, "xyz");
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(2); }));
  cluster.propose(2, "a");
  cluster.heal();
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(1); }));
  EXPECT_EQ(cluster.applied(1), "a");
  cluster.crash(1);
  cluster.start(1);
  EXPECT_EQ(cluster.replica(1).log().last(), cluster.replica(2).log().last());
}

}  // namespace
}  // namespace bloomery::node::script
