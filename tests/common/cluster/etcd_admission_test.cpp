#include "common/cluster/etcd/contents.hpp"
#include "tests/common/cluster/etcd_cluster.hpp"

namespace bloomery::test {
namespace {

class Versions : public EtcdCluster {
 protected:
  // As a node of the first release registers, and as a router of that release rewrites a member.
  void register_without_version(const Member& node) {
    tamper(etcd::Put{etcd::keys::member(node.id), etcd::encode(node)});
  }

  // Every step is a round trip to etcd, so a rise that was due would have come by its end.
  ClusterView settled_view(Peer& node) {
    for (int step = 0; step < 3; ++step) EXPECT_TRUE(node.ask(&ClusterAdmin::undrain, "n1"));
    return node.view();
  }
};

bool at_version_2(const ClusterView& view) { return view.version == 2; }

TEST_F(Versions, ANewClusterIsFoundedAtTheNewest) {
  EXPECT_EQ(peer()->join(member(1), 0, 1, 1).value()->version, newest_version);
}

TEST_F(Versions, RiseOnlyWhenTheLastOldMemberIsUpgradedThoughItIsDown) {
  register_without_version(member(3));
  ASSERT_TRUE(peer()->join(member(1), 0, 3, 2));
  ASSERT_TRUE(peer()->join(member(2), 0, {}, {}));
  const ClusterView mixed = settled_view(peers[0]);
  ASSERT_TRUE(mixed.founded());
  EXPECT_EQ(mixed.version, 1U);
  EXPECT_EQ(mixed.member(3)->version, 1U);
  EXPECT_EQ(mixed.member(2)->version, 2U);

  peers[1]->stop();
  register_without_version(member(2));
  ASSERT_TRUE(peer()->join(member(3), mixed.id, {}, {}));
  EXPECT_TRUE(peers[0].sees(at_version_2));
  EXPECT_TRUE(peer().sees([](auto& view) { return view.version == 2 && view.members.size() == 3; }));
}

TEST_F(Versions, AnOldNodeThatRegistersLaterIsNoMemberUntilItIsUpgraded) {
  const ClusterView founded = found();
  register_without_version(member(4));
  const ClusterView view = settled_view(peers[0]);
  EXPECT_EQ(view.version, 2U);
  EXPECT_EQ(view.members, founded.members);
  EXPECT_EQ(view.target, founded.target);
  ASSERT_EQ(view.outdated.size(), 1U);
  EXPECT_EQ(view.outdated[0].name, "n4");
  EXPECT_EQ(peer()->join(member(4), founded.id, {}, {}).value()->members.size(), 4U);
}

TEST_F(Versions, DoNotFallWhenEtcdAndEveryProcessHaveForgotten) {
  ClusterView good = found();
  peers.clear();
  server.wipe();
  server.restart();
  options.node.remembered = {.version = 2};
  EXPECT_EQ(peer()->join(member(1), good.id, {}, {}).value()->version, 2U);
  options.node.remembered = {};
  for (Member& node : good.members) node.version = 1;
  ASSERT_TRUE(peer().ask(&ClusterAdmin::restore, good));
  EXPECT_EQ(peers[1].view().version, 2U);
  EXPECT_EQ(peers[1].view().members.size(), 3U);

  peers.clear();
  EXPECT_TRUE(peer().sees([](auto& view) { return view.founded() && view.version == 2; }));
}

TEST_F(Versions, AProcessThatIsTooOldIsRefusedByName) {
  found();
  tamper(etcd::Put{etcd::keys::history, etcd::encode(History{newest_version + 1})});
  EXPECT_TRUE(
      fails_with(peer()->join(member(4), 0, {}, {}), "node \"n4\" speaks only version 2; upgrade it"));

  std::promise<Result<void>> refusal;
  options.router = {.on_refused = [&refusal](const Error& error) { refusal.set_value(fail(error)); }};
  Peer& router = peer();
  EXPECT_TRUE(fails_with(refusal.get_future().get(), "this router speaks only version 2"));
  router->stop();
  EXPECT_FALSE(router.view().founded());
}

using Admission = EtcdCluster;

TEST_F(Admission, NodesWithAnotherSecretDoNotFoundAClusterTogether) {
  options.node = {.secret = Secret{{"ours"}}};
  ASSERT_TRUE(peer()->join(member(1), 0, 2, 1));
  options.node = {.secret = Secret{{"theirs"}}};
  EXPECT_TRUE(fails_with(peer()->join(member(2), 0, {}, {}), "differs from that of node \"n1\""));
  options.node = {.secret = Secret{{"ours"}}};
  EXPECT_TRUE(peer()->join(member(3), 0, {}, {}).value()->founded());
}

TEST_F(Admission, TheOnlyCurrentCopiesAreNotRemovedWhileTheyAreDown) {
  const ClusterView founded = found(3, 1);
  ASSERT_EQ(peers[0].start_swap(0, founded.records[0], {1, 1, 1, {1, 2}}).get().outcome,
            SwapOutcome::swapped);
  peers[0]->stop();
  peers[1]->stop();
  for (const char* name : {"n1", "n2"}) {
    EXPECT_TRUE(fails_with(peers[2].ask(&ClusterAdmin::remove, name), "recover --accept-loss"));
  }
  ASSERT_TRUE(peer()->join(member(1), founded.id, {}, {}));
  EXPECT_TRUE(peers[2].ask(&ClusterAdmin::remove, "n2"));
}

TEST_F(Admission, ADirectoryDoesNotRunTwice) {
  options.presence_ttl = 1s;
  const ClusterId cluster = peer()->join(member(1), 0, 1, 1).value()->id;
  Member copy = member(1);
  copy.address = "127.0.0.1:1";
  EXPECT_TRUE(fails_with(peer()->join(copy, cluster, {}, {}), "a copy of this data directory is running"));
}

}  // namespace
}  // namespace bloomery::test
