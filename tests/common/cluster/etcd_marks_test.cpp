#include "tests/common/cluster/etcd_cluster.hpp"

namespace bloomery::test {
namespace {

using EtcdMarks = EtcdCluster;

auto shows(Marks marks) {
  return [marks = std::move(marks)](const ClusterView& view) { return view.marks == marks; };
}

TEST_F(EtcdMarks, OnlyRiseAndComeBackWhenAKeyIsSpoilt) {
  found();
  peers[0]->store_marks(1, {{0, {2, 10}}, {1, {1, 5}}});
  peers[1]->store_marks(2, {{0, {1, 99}}, {1, {1, 6}}});
  const Marks highest{{0, {2, 10}}, {1, {1, 6}}};
  ASSERT_TRUE(peers[2].sees(shows(highest)));

  tamper(etcd::Put{"marks/0000000000000001", "{"});
  peers[2]->store_marks(3, {{2, {1, 1}}});
  EXPECT_TRUE(peers[2].sees(shows({{0, {2, 10}}, {1, {1, 6}}, {2, {1, 1}}})));
  EXPECT_FALSE(peers[2].view().store_lost);
}

TEST_F(EtcdMarks, AreStoredAtAStopAndKeptByANodeThatHasForgottenThem) {
  const ClusterId cluster = found().id;
  for (LogIndex index = 1; index <= 100; ++index) peers[0]->store_marks(1, {{0, {1, index}}});
  peers[0]->stop();

  Peer& again = peer();
  ASSERT_EQ(again->join(member(1), cluster, 3, 8).value()->mark(0), (LogPosition{1, 100}));
  again->store_marks(1, {{0, {1, 7}}, {1, {1, 1}}});
  EXPECT_TRUE(peers[1].sees(shows({{0, {1, 100}}, {1, {1, 1}}})));
}

TEST_F(EtcdMarks, DoNotFillAnEtcdThatNeverCompacts) {
  options.compaction_period = 1s;
  options.compaction_bytes = 1;
  found();
  LogIndex index = 0;
  EXPECT_TRUE(wait_until([&] {
    peers[0]->store_marks(1, {{0, {1, ++index}}});
    const HttpReply reply = server.client().post("/v3/kv/range", R"({"key":"YQ==","revision":"2"})");
    return reply.body.find("compacted") != std::string::npos;
  }));
}

}  // namespace
}  // namespace bloomery::test
