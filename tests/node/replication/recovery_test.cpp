#include <gmock/gmock.h>

#include "tests/node/replication/cluster.hpp"

namespace bloomery::node::script {
namespace {

// Node 3 misses "abc", which the leader then trims from its log.
void leave_node_3_behind(Cluster& cluster) {
  cluster.isolate(3);
  cluster.propose(1, "abc");
  ASSERT_TRUE(cluster.run_until([&] { return cluster.applied(1) == "abc"; }));
  cluster.take_checkpoint(1);
  cluster.propose(1, "d");
  cluster.settle();
  ASSERT_EQ(cluster.replica(1).log().base().index, 4);
  cluster.heal();
}

// Node 1 is left alone, on a copy of its disk from before "b" was committed.
void restore_older_copy(Cluster& cluster) {
  cluster.propose(1, "a");
  cluster.settle();
  const MemoryDisk backup = cluster.disk(1);
  cluster.propose(1, "b");
  cluster.settle();
  for (const NodeId id : {1, 2, 3}) cluster.crash(id);
  cluster.disk(1) = backup;
  cluster.start(1, true);
}

void begin_snapshot_to_node_3(Cluster& cluster) {
  for (int round = 0; round < 100 && cluster.disk(3).checkpoint.size() < 2; ++round) {
    cluster.pass(timing::tick);
    cluster.tick(1);
    cluster.sync(1);
    cluster.deliver(1, 3);
    cluster.sync(3);
    cluster.deliver(3, 1);
  }
  ASSERT_EQ(cluster.disk(3).checkpoint.size(), 2);
}

TEST(Snapshot, CatchesUpAFollowerWhoseEntriesWereTrimmed) {
  Cluster cluster{{.absent_log_bytes = 0}};
  leave_node_3_behind(cluster);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(3); }));
  EXPECT_THAT(cluster.reports(), testing::HasSubstr("3: installed a snapshot"));
  cluster.run_for(2s);
  cluster.crash(3);
  cluster.start(3);
  EXPECT_EQ(cluster.applied(3), "abcd");
}

TEST(Snapshot, IsNotNeededWhileTheLeaderKeepsTheLogForAFollowerThatIsAway) {
  Cluster cluster;
  cluster.isolate(3);
  cluster.propose(1, "abc");
  ASSERT_TRUE(cluster.run_until([&] { return cluster.applied(1) == "abc"; }));
  cluster.take_checkpoint(1);
  cluster.settle();
  EXPECT_EQ(cluster.replica(1).log().base().index, 0);
  cluster.heal();
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(3); }));
  EXPECT_THAT(cluster.reports(), testing::Not(testing::HasSubstr("snapshot")));
  EXPECT_EQ(cluster.replica(1).log().base().index, 4);
}

TEST(Snapshot, ThatACrashCutShortLeavesTheReplicaEmpty) {
  Cluster cluster{{.absent_log_bytes = 0}};
  leave_node_3_behind(cluster);
  begin_snapshot_to_node_3(cluster);
  cluster.crash(3);
  cluster.start(3);
  EXPECT_EQ(cluster.replica(3).copy().completeness(), Completeness::empty);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(3); }));
  EXPECT_EQ(cluster.applied(3), "abcd");
}

TEST(Snapshot, IsSentOnceThoughTheLeaderTakesACheckpointMeanwhile) {
  Cluster cluster{{.absent_log_bytes = 0}};
  leave_node_3_behind(cluster);
  begin_snapshot_to_node_3(cluster);
  cluster.propose(1, "e");
  cluster.sync(1);
  cluster.deliver(1, 2);
  cluster.sync(2);
  cluster.deliver(2, 1);
  ASSERT_EQ(cluster.applied(1), "abcde");
  cluster.take_checkpoint(1);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(3); }));
  EXPECT_EQ(cluster.applied(3), "abcde");
  EXPECT_EQ(cluster.reports().find("installed a snapshot"), cluster.reports().rfind("installed a snapshot"));
}

TEST(Recovery, ALeaderThatLostTheEndOfItsLogGetsItBackBeforeItServes) {
  Cluster cluster;
  const MemoryDisk before = cluster.disk(1);
  cluster.cut(1, Cluster::store);  // so that no mark tells
  cluster.propose(1, "a");
  cluster.settle();
  ASSERT_EQ(cluster.applied(1), "a");
  cluster.crash(1);
  cluster.disk(1) = before;
  cluster.heal();
  cluster.start(1);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(1); }));
  EXPECT_EQ(cluster.applied(1), "a");
}

TEST(Recovery, AnOlderCopyDoesNotLeadAndCatchesUpFromACurrentOne) {
  Cluster cluster;
  restore_older_copy(cluster);
  cluster.run_for(3s);
  EXPECT_FALSE(cluster.replica(1).copy().current());
  EXPECT_THAT(cluster.reports(), testing::HasSubstr("1: is an older copy"));

  cluster.start(2, true);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(1); }));
  EXPECT_EQ(cluster.applied(1), "ab");
}

TEST(Recovery, OnlyAnOperatorLetsAnOlderCopyLeadAndTheLogRecordsTheLoss) {
  Cluster cluster;
  EXPECT_EQ(cluster.replica(2).elect_uncleanly(cluster.record()), Replica::Election::refused);
  restore_older_copy(cluster);
  const ShardRecord lost = cluster.record();
  ASSERT_TRUE(
      cluster.run_until([&] { return cluster.replica(1).elect_uncleanly(lost) == Replica::Election::won; }));
  ASSERT_TRUE(cluster.run_until([&] { return cluster.serves(1); }));
  EXPECT_EQ(cluster.machine(1).history().open_loss(), 2);

  cluster.start(2);
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(2); }));
  EXPECT_EQ(cluster.applied(2), "a");
}

TEST(Recovery, ADamagedCopyStaysOnDiskUntilAPeerReplacesIt) {
  Cluster cluster;
  cluster.propose(1, "a");
  cluster.run_for(2s);
  cluster.take_checkpoint(3);
  cluster.isolate(3);
  cluster.replica(3).on_disk(UINT64_MAX, outcome::Damaged{"a bad page"});
  cluster.run_for(5s);
  EXPECT_FALSE(cluster.machine(3).loaded());
  EXPECT_EQ(cluster.disk(3).checkpoint.size(), 2);

  cluster.heal();
  ASSERT_TRUE(cluster.run_until([&] { return cluster.record().includes(3); }));
  EXPECT_EQ(cluster.applied(3), "a");
  EXPECT_EQ(cluster.replica(3).copy().damage(), "");
}

}  // namespace
}  // namespace bloomery::node::script
