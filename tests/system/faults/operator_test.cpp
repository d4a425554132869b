#include <gmock/gmock.h>

#include <filesystem>

#include "tests/system/faults/workload.hpp"

namespace bloomery::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

void expect_printed(Cluster& cluster, const Args& args, int code, const std::string& pattern) {
  const Printed printed = operate(cluster, args);
  EXPECT_EQ(printed.code, code) << printed.text;
  EXPECT_THAT(printed.text, ContainsRegex(pattern));
}

TEST(Operator, ANodeJoinsAndAnotherIsDrainedAndRemoved) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  expect_printed(cluster, {"drain", "n0"}, 1, "would leave 2 of the 3 nodes.*add a node first");
  expect_printed(cluster, {"drain", "n9"}, 1, "no node is named \"n9\"");
  expect_printed(cluster, {"remove", "n0"}, 1, "running and not drained");

  cluster.add_node();
  expect_whole(cluster);
  expect_printed(cluster, {"status"}, 0, "Healthy.*\nn3 +up +- +[^ ]+ +[5-7] +2\n");

  expect_printed(cluster, {"drain", "n0"}, 0, "Node n0 is drained");
  expect_printed(cluster, {"status"}, 0, "\nn0 +drained +- +[^ ]+ +0 +0\n");
  EXPECT_EQ(cluster.node(0).terminate(), 0);
  expect_printed(cluster, {"remove", "n0"}, 0, "Node n0 is removed");
  expect_whole(cluster);

  cluster.node(0).start();
  EXPECT_EQ(cluster.node(0).process().wait(), 1);
  EXPECT_THAT(cluster.node(0).process().err(), HasSubstr("was removed from the cluster"));
}

TEST(Operator, ReplicasSpreadOverZonesAndARemovedNodesShardsAreCopiedAgain) {
  Cluster cluster{patient(0)};
  for (const char* zone : {"--zone=a", "--zone=a", "--zone=b", "--zone=c"}) cluster.add_node({zone});
  cluster.wait_until_healthy();
  const Workload load{cluster};
  expect_printed(cluster, {"status"}, 0, "\nn2 +up +b +[^ ]+ +8 .*\nn3 +up +c +[^ ]+ +8 ");

  cluster.node(0).kill();
  wait_for_status(cluster, "\nn0 +down");
  expect_printed(cluster, {"remove", "n0"}, 0, "Node n0 is removed");
  expect_whole(cluster);
  expect_printed(cluster, {"status"}, 0, "\nn1 +up +a +[^ ]+ +8 ");
}

TEST(Operator, IsNotNeededWhenANodeDiesAndThenAnother) {
  ClusterShape shape = patient(4);
  shape.node_args.emplace_back("--replace-after=1s");
  Cluster cluster{shape};
  const Workload load{cluster};
  cluster.node(0).kill();
  wait_for_status(cluster, "^Healthy.*\"n0\" is absent.*\nn0 +down,absent +- +[^ ]+ +0 +0\n");
  EXPECT_THAT(cluster.router().client().get("/metrics").body, HasSubstr("\nbloomery_absent_nodes 1\n"));

  cluster.node(1).kill();
  load.wait_for_progress();
  cluster.node(0).restart();
  wait_for_status(cluster, "^Healthy.*\nn0 +up +- +[^ ]+ +8 .*\nn1 +down,absent ");
  expect_printed(cluster, {"remove", "n1"}, 0, "Node n1 is removed");
  expect_whole(cluster);
}

TEST(Operator, ARollingRestartHandsOverAndShowsNoError) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  for (ClusterNode& node : cluster.nodes()) {
    ASSERT_EQ(node.terminate(), 0);
    EXPECT_THAT(node.process().err(), HasSubstr("handed over every shard"));
    load.wait_for_progress();
    node.restart();
    cluster.wait_until_healthy();
  }
  expect_whole(cluster);
}

TEST(Operator, AWipedEtcdIsRecoveredWhileTheClusterServes) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  expect_printed(cluster, {"recover"}, 0, "etcd is whole");
  cluster.etcd().wipe();
  cluster.etcd().restart();
  wait_for_status(cluster, "run `bloomery cluster recover`");
  load.wait_for_progress();
  expect_printed(cluster, {"recover"}, 0, "Restored. Shards: 8. Replicas of each: 3. Nodes: n0, n1, n2");
  expect_whole(cluster);

  cluster.leader_of(0).kill();
  load.wait_for_progress();
}

TEST(Operator, AClusterIsRecoveredFromTwoOfItsThreeDataDirectoriesAlone) {
  Cluster cluster{patient(3, 1)};
  create_keys(cluster.router());
  ASSERT_EQ(trues(cluster.router().client().post(add_path, keys("kept", 0, 100))), 100);
  cluster.kill_all();
  cluster.etcd().wipe();
  cluster.etcd().restart();
  cluster.node(0).restart();
  cluster.node(1).restart();
  cluster.router().start();
  wait_for_status(cluster, "run `bloomery cluster recover`");

  expect_printed(cluster, {"recover"}, 1, "no answer from .* --force");
  expect_printed(cluster, {"recover", "--force", "--replicas=3"}, 0, "Restored.*Nodes: n0, n1");
  EXPECT_EQ(trues(cluster.router().client().post(check_path, keys("kept", 0, 100))), 100);
  cluster.add_node();
  expect_whole(cluster);
}

TEST(Operator, ARolledBackEtcdCannotMakeAStaleReplicaLead) {
  Cluster cluster{patient(3, 1)};
  create_keys(cluster.router());
  const TempDir backup;
  cluster.etcd().freeze();
  std::filesystem::copy(cluster.etcd().data(), backup.path(), std::filesystem::copy_options::recursive);
  cluster.etcd().thaw();
  cluster.node(0).kill();
  ASSERT_EQ(trues(cluster.router().client().post(add_path, keys("kept", 0, 100))), 100);

  // No process remembers the newer etcd, and the old one lists n0 as in sync.
  cluster.kill_all();
  cluster.etcd().wipe();
  std::filesystem::rename(backup.path(), cluster.etcd().data());
  cluster.etcd().restart();
  cluster.start_all();
  auto checked = std::async(std::launch::async, [&] {
    wait_for_status(cluster, "NODE");
    return cluster.router().client().post(check_path, keys("kept", 0, 100));
  });
  wait_for_status(cluster, "run `bloomery cluster recover`");
  expect_printed(cluster, {"recover"}, 0, "Restored");
  EXPECT_EQ(trues(checked.get()), 100);
  expect_whole(cluster);
}

}  // namespace
}  // namespace bloomery::test
