#include <filesystem>

#include "tests/common/cluster/etcd_cluster.hpp"

namespace bloomery::test {
namespace {

using StoreLoss = EtcdCluster;

bool lost(const ClusterView& view) { return view.store_lost; }

// Swaps the first `shards` shards once, and returns the view that the first node then has.
ClusterView advance(Peer& node, ShardId shards) {
  ClusterView view = node.view();
  for (ShardId shard = 0; shard < shards; ++shard) {
    EXPECT_EQ(node.advance(shard, view.records[shard]).outcome, SwapOutcome::swapped);
    view.records[shard] = successor(view.records[shard]);
  }
  EXPECT_TRUE(node.sees([&](auto& seen) { return seen.records == view.records; }));
  return view;
}

void expect_restored(Peer& peer, const ClusterView& good) {
  EXPECT_TRUE(peer.sees([&](auto& view) {
    return !view.store_lost && view.id == good.id && view.records == good.records &&
           view.target == good.target;
  }));
}

TEST_F(StoreLoss, AnEmptiedEtcdStopsSwapsUntilItIsRestored) {
  found(3, 300);
  const ClusterView good = advance(peers[0], 250);
  server.wipe();
  server.restart();
  for (Peer& node : peers) ASSERT_TRUE(node.sees(lost));
  EXPECT_EQ(peers[0].view().records, good.records);
  const SwapResult refused = peers[0].advance(299, good.records[299]);
  EXPECT_EQ(refused.outcome, SwapOutcome::refused);
  EXPECT_EQ(refused.current, std::nullopt);
  EXPECT_TRUE(fails_with(peers[0].ask(&ClusterAdmin::drain, "n1"), "cluster recover"));

  Peer& router = peer();
  ASSERT_TRUE(router.sees([&](auto& view) { return view.store_lost && view.present == good.members; }));
  EXPECT_FALSE(router.view().founded());
  EXPECT_EQ(router.view().cluster_of[2], good.id);

  ASSERT_TRUE(router.ask(&ClusterAdmin::restore, good));
  for (Peer& each : peers) expect_restored(each, good);
  EXPECT_EQ(peers[1].advance(0, good.records[0]).outcome, SwapOutcome::swapped);
  EXPECT_EQ(peers[1].advance(299, good.records[299]).outcome, SwapOutcome::swapped);
}

TEST_F(StoreLoss, NodesThatRestartOverAnEmptyEtcdFoundNothingAndNewcomersWait) {
  ClusterView good = found();
  peers.clear();
  server.wipe();
  server.restart();
  for (NodeId id = 1; id <= 3; ++id) {
    const SharedView view = peer()->join(member(id), good.id, {}, {}).value();
    EXPECT_TRUE(view->store_lost);
    EXPECT_FALSE(view->founded());
  }
  Peer& newcomer = peer();
  auto joined = std::async(std::launch::async, [&] { return newcomer->join(member(4), 0, 1, {}); });
  EXPECT_TRUE(newcomer.sees(lost));

  good.members.pop_back();
  EXPECT_TRUE(peers[0].ask(&ClusterAdmin::restore, good));
  EXPECT_TRUE(fails_with(joined.get(), "--replicas 3"));
  EXPECT_TRUE(peers[0].sees([&](auto& view) { return view.id == good.id && view.members.size() == 3; }));
}

TEST_F(StoreLoss, ARolledBackEtcdIsNotTrustedUntilItIsRestored) {
  namespace fs = std::filesystem;
  found();
  advance(peers[0], 8);
  const TempDir backup;
  server.kill();
  fs::copy(server.data(), backup.path(), fs::copy_options::recursive);
  server.restart();
  peers[2]->stop();
  ASSERT_TRUE(peer()->join(member(9, "n3"), 0, {}, {}));
  ASSERT_TRUE(peers[0].sees([](auto& view) { return view.member(9) != nullptr; }));
  const ClusterView good = advance(peers[0], 2);

  server.wipe();
  fs::copy(backup.path(), server.data(), fs::copy_options::recursive);
  server.restart();
  ASSERT_TRUE(peers[0].sees(lost));
  for (int i = 0; i < 30; ++i) tamper(etcd::Put{"noise", "raises the revision past the old one"});
  EXPECT_TRUE(fails_with(peers[0].ask(&ClusterAdmin::undrain, "n1"), "rolled back"));
  EXPECT_EQ(peers[0].advance(7, good.records[7]).outcome, SwapOutcome::refused);

  ClusterView gathered = good;
  gathered.records[5].epoch = 0;
  ASSERT_TRUE(peers[1].ask(&ClusterAdmin::restore, gathered));
  for (const std::size_t running : {0, 1, 3}) expect_restored(peers[running], good);
  ASSERT_TRUE(peers[0].sees([](auto& view) { return view.alive.contains(9); }));
  EXPECT_TRUE(fails_with(peer()->join(member(3), good.id, {}, {}), "is running at"));
}

TEST_F(StoreLoss, AnotherClustersEtcdIsNeitherFollowedNorOverwritten) {
  const ClusterView good = found();
  tamper(etcd::Put{"founding", R"({"format":1,"id":"00000000000000aa","founders":[],"restored_at_ms":0})"});
  EXPECT_EQ(peers[0].advance(0, good.records[0]).outcome, SwapOutcome::refused);
  ASSERT_TRUE(peers[0].sees(lost));
  EXPECT_EQ(peers[0].view().id, good.id);
  EXPECT_TRUE(fails_with(peers[0].ask(&ClusterAdmin::restore, good), "holds cluster 00000000000000aa"));
  EXPECT_TRUE(
      fails_with(peers[0].ask(&ClusterAdmin::restore, {.id = 1, .shards = 2, .replicas = 1}), "every shard"));
}

TEST_F(StoreLoss, BeforeTheFoundingNodesSimplyJoinAgain) {
  ASSERT_TRUE(peer()->join(member(1), 0, 2, 4));
  server.wipe();
  server.restart();
  ASSERT_TRUE(peer().sees([](auto& view) { return view.members.size() == 1; }));
  EXPECT_EQ(peer()->join(member(2), 0, {}, {}).value()->records.size(), 4U);
}

TEST_F(StoreLoss, ANewerFormatIsRefusedByName) {
  found();
  tamper(etcd::Put{"shards/0001", R"({"format":2})"});
  EXPECT_TRUE(fails_with(peer()->join(member(4), 0, {}, {}), "format 2"));
  EXPECT_TRUE(peers[0].sees(lost));
}

}  // namespace
}  // namespace bloomery::test
