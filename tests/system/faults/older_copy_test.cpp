#include "tests/system/faults/restores.hpp"

namespace bloomery::test {
namespace {

class OlderCopy : public RestoreStory {
 protected:
  void two_of_three_go_back(const std::filesystem::path& part) {
    add("old");
    back_up(0);
    back_up(1);
    add("new");
    kill({0, 1, 2});
    restore(0, part);
    restore(1, part);
    start({0, 1});
    EXPECT_EQ(status_of_check(), 503);

    start({2});
    EXPECT_EQ(found("old"), 200);
    EXPECT_EQ(found("new"), 200);
    expect_whole(cluster);
  }
};

TEST_F(OlderCopy, WaitsForTheCurrentReplicaHoweverOftenItIsStarted) {
  back_up(0);
  ASSERT_EQ(cluster.node(1).terminate(), 0);
  add("new");
  kill({0, 2});
  restore(0);
  start({0, 1});
  EXPECT_EQ(status_of_check(), 503);
  EXPECT_THAT(cluster.node(0).process().err(), testing::HasSubstr("is an older copy"));
  ASSERT_EQ(cluster.node(0).terminate(), 0);
  start({0});
  EXPECT_EQ(status_of_check(), 503);

  start({2});
  EXPECT_EQ(found("new"), 200);
  expect_whole(cluster);
}

TEST_F(OlderCopy, TwoOfThreeDoNotOutvoteTheThird) { two_of_three_go_back({}); }

TEST_F(OlderCopy, IsFoundWhenOnlyItsLogWentBack) { two_of_three_go_back("log"); }

TEST_F(OlderCopy, IsNoReasonToRemoveTheNodeThatIsCurrent) {
  back_up(0);
  add("new");
  kill({0, 1, 2});
  restore(0);
  start({0});
  wait_for_status(cluster, "\nn2 +down");
  const Printed removal = operate(cluster, {"remove", "n2", "--no-wait"});
  EXPECT_EQ(removal.code, 1);
  EXPECT_THAT(removal.text, testing::HasSubstr("no node that answers has a current one"));
}

TEST_F(OlderCopy, DoesNotLeadAfterARecoveryOfEtcdByARouterThatKnowsBetter) {
  for (const std::size_t node : {0U, 1U, 2U}) back_up(node);
  add("new");
  // A stop stores the marks, and the routers have read them once they see it.
  for (const std::size_t node : {0U, 1U, 2U}) ASSERT_EQ(cluster.node(node).terminate(), 0);
  wait_for_status(cluster, "\nn2 +down");
  cluster.etcd().wipe();
  cluster.etcd().restart();
  for (const std::size_t node : {0U, 1U, 2U}) restore(node);
  start({0, 1, 2});
  wait_for_status(cluster, "was lost.*\nn0 +up.*\nn1 +up.*\nn2 +up");

  expect_recover({}, 1, "Restored.*older.*\n  keys\n");
  EXPECT_EQ(status_of_check(), 503);
  wait_for_status(cluster, "whether a current replica is left");
  expect_recover({"--accept-loss"}, 0, "\n  keys\n");
  EXPECT_TRUE(marked("keys"));
}

TEST_F(OlderCopy, ThatLedUnnoticedIsStoppedByTheReplicaThatKnowsBetter) {
  back_up(0);
  back_up(1);
  for (int repeat = 0; repeat < 50; ++repeat)
    ASSERT_EQ(http().post(add_path, keys("new", 0, 200)).status, 200);
  kill({0, 1, 2});
  // From /bloomery/default/marks/ to /bloomery/default/marks0, as if etcd had taken none.
  const HttpReply deleted = cluster.etcd().client().post(
      "/v3/kv/deleterange",
      R"({"key":"L2Jsb29tZXJ5L2RlZmF1bHQvbWFya3Mv","range_end":"L2Jsb29tZXJ5L2RlZmF1bHQvbWFya3Mw"})");
  ASSERT_THAT(deleted.body, testing::HasSubstr("deleted"));
  restore(0);
  restore(1);
  start({0, 1});
  const HttpReply unnoticed = http().post(check_path, keys("new", 0, 200));
  ASSERT_EQ(unnoticed.status, 200) << unnoticed.body;
  ASSERT_EQ(trues(unnoticed), 0);

  start({2});
  ASSERT_TRUE(wait_until([&] { return status_of_check() == 503; }));
  EXPECT_THAT(cluster.node(2).process().err(), testing::HasSubstr("lacks entries that were committed"));
  expect_recover({}, 1, "conflict.* n2");
  expect_recover({"--accept-loss"}, 0, "\n  keys\n");
  EXPECT_EQ(found("new"), 200);
  EXPECT_TRUE(marked("keys"));
  expect_whole(cluster);
}

}  // namespace
}  // namespace bloomery::test
