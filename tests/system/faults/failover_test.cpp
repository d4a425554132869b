#include <gmock/gmock.h>

#include <algorithm>
#include <future>

#include "tests/system/faults/workload.hpp"
#include "tests/system/serve/history.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string holds_nothing(const ClusterNode& node) { return "\n" + node.name() + " [^\n]* 0 +0\n"; }

// One character for each key: 't' or 'f'.
std::string answers(const HttpReply& reply) {
  std::string letters;
  for (std::size_t at = reply.body.find('['); at + 1 < reply.body.size(); ++at) {
    if (reply.body[at] == '[' || reply.body[at] == ',') letters += reply.body[at + 1];
  }
  return letters;
}

TEST(Failover, AKilledLeaderIsReplacedAndThenCatchesUpFromTheLog) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  ClusterNode& leader = cluster.leader_of(0);
  leader.kill();
  load.wait_for_progress();
  wait_for_status(cluster, "Not healthy.*" + leader.name() + " +down");

  leader.restart();
  expect_whole(cluster);
  EXPECT_THAT(leader.process().err(), Not(HasSubstr("installed a snapshot")));
}

TEST(Failover, AFrozenLeaderIsReplacedAndDeniesNothingWhenItWakes) {
  Cluster cluster{patient(3, 3)};
  create_keys(cluster.router());
  HttpClient behind = cluster.router(2).client();
  ASSERT_EQ(behind.post(check_path, keys("late", 0, 100)).status, 200);
  ClusterNode& leader = cluster.leader_of(0);
  cluster.router(2).freeze();
  leader.freeze();
  ASSERT_EQ(trues(cluster.router().client().post(add_path, keys("late", 0, 100))), 100);

  // With etcd frozen, the router and the old leader both wake believing in the old epoch.
  cluster.etcd().freeze();
  auto checked =
      std::async(std::launch::async, [&] { return behind.post(check_path, keys("late", 0, 100)); });
  cluster.router(2).thaw();
  leader.thaw();
  EXPECT_EQ(trues(checked.get()), 100);

  cluster.etcd().thaw();
  const Workload load{cluster};
  expect_whole(cluster);
}

TEST(Failover, AFollowerStallsAndResumesAsTheLeaderDies) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  ClusterNode& leader = cluster.leader_of(0);
  ClusterNode& follower = cluster.node(&leader == &cluster.node(0) ? 1 : 0);
  follower.freeze();
  load.wait_for_progress();
  wait_for_status(cluster, holds_nothing(follower));
  load.wait_for_progress();

  leader.kill();
  follower.thaw();
  load.wait_for_progress();
  leader.restart();
  expect_whole(cluster);
}

TEST(Failover, AWipedNodeReplacesTheMemberOfItsNameAndIsRefilledUnderWrites) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  ASSERT_EQ(cluster.router().client().post(add_path, keys("bulk", 0, 100'000)).status, 200);
  cluster.node(1).wipe();
  cluster.node(1).restart();
  expect_whole(cluster);
  EXPECT_THAT(cluster.node(1).process().err(), HasSubstr("installed a snapshot"));
  EXPECT_THAT(operate(cluster, {"status"}).text, Not(testing::ContainsRegex("\nn1 .*\nn1 ")));
  EXPECT_EQ(trues(cluster.router().client().post(check_path, keys("bulk", 0, 100'000))), 100'000);
}

TEST(Failover, TablesAgreeWithAMultisetAcrossNewLeadersAndARefill) {
  Cluster cluster{patient()};
  History set{cluster.router(0), "set", 3, 1};
  History counting{cluster.router(1), "counting", 3, 2};
  const auto drift_to = [&](std::size_t keys, const std::function<void()>& fault) {
    set.drift_to(keys, [&] { counting.drift_to(keys, fault); });
  };
  const auto verify = [&] {
    set.verify();
    counting.verify();
  };
  drift_to(45'000, [&] { cluster.node(0).kill(); });
  cluster.node(0).restart();
  cluster.wait_until_healthy();
  drift_to(20'000, [&] {
    cluster.node(1).wipe();
    cluster.node(1).restart();
  });
  expect_whole(cluster);
  EXPECT_THAT(cluster.node(1).process().err(), HasSubstr("installed a snapshot"));
  verify();

  // No write commits now without the node that was refilled.
  drift_to(1000, [&] { cluster.node(2).kill(); });
  verify();
  cluster.node(2).restart();
  expect_whole(cluster);
}

TEST(Failover, OneInSyncSurvivorRefillsAMajorityThatLostItsDisks) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  cluster.wait_until_healthy();
  cluster.node(1).freeze();
  cluster.node(2).wipe();
  cluster.node(1).wipe();
  cluster.start_all();
  load.wait_for_progress();
  expect_whole(cluster);
}

TEST(Failover, TheClusterServesWhileEtcdIsFrozenOrDead) {
  Cluster cluster{patient()};
  const Workload load{cluster};
  const auto serve_past_every_lease = [&] {
    for (const Instant end = boot_clock().now() + 3500ms; boot_clock().now() < end;) load.wait_for_progress();
  };
  cluster.etcd().freeze();
  serve_past_every_lease();
  cluster.etcd().kill();
  load.wait_for_progress();
  EXPECT_EQ(cluster.router().client().put("/v1/filters/made-without-etcd", "{}").status, 201);

  // The failover that is due meanwhile happens once etcd is back.
  cluster.node(0).kill();
  cluster.etcd().restart();
  load.wait_for_progress();
}

TEST(Failover, OfClientsThatRaceForAKeyExactlyOneIsToldTrue) {
  Cluster cluster{patient()};
  create_keys(cluster.router());
  std::atomic<std::size_t> rounds = 0;
  std::jthread race{[&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++rounds) {
      const auto add = [&](std::size_t router) {
        return cluster.router(router).client().post(add_path, keys("race", rounds * 100, 100));
      };
      auto rival = std::async(std::launch::async, add, 1);
      const std::string first = answers(add(0));
      std::string second = answers(rival.get());
      for (char& answer : second) answer = answer == 't' ? 'f' : 't';
      EXPECT_EQ(first.size(), 100);
      EXPECT_EQ(first, second) << "in round " << rounds;
    }
  }};
  const auto race_on = [&] { return wait_until([&, goal = rounds + 10] { return rounds >= goal; }); };
  ASSERT_TRUE(race_on());
  cluster.node(0).freeze();
  ASSERT_TRUE(race_on());
  cluster.node(0).thaw();
  cluster.node(1).kill();
  ASSERT_TRUE(race_on());
}

TEST(Failover, AnIdempotencyKeyGetsItsFirstAnswerFromAnyRouterAndAnyLeader) {
  Cluster cluster{patient()};
  create_keys(cluster.router());
  const std::string body = keys("order", 0, 100);
  const Headers once{{"Idempotency-Key", "first"}};
  HttpClient other = cluster.router(1).client();
  ASSERT_EQ(trues(cluster.router(0).client().post(add_path, body, once)), 100);
  EXPECT_EQ(trues(other.post(add_path, body, once)), 100);

  cluster.leader_of(0).kill();
  EXPECT_EQ(trues(other.post(add_path, body, once)), 100);
  EXPECT_EQ(answers(other.post(add_path, body, {{"Idempotency-Key", "second"}})), std::string(100, 'f'));
}

TEST(Failover, WithAMajorityGoneTheAnswerIsAnErrorAndNeverAbsent) {
  Cluster cluster{patient(3, 1)};
  create_keys(cluster.router());
  ClusterRouter hasty{cluster.etcd().url(), {"--request-timeout=300ms"}};
  hasty.restart();
  HttpClient http = hasty.client();

  // The survivor is the one node that lacks the keys.
  cluster.node(0).freeze();
  ASSERT_EQ(trues(cluster.router().client().post(add_path, keys("kept", 0, 100))), 100);
  cluster.node(1).kill();
  cluster.node(2).kill();
  cluster.node(0).thaw();
  for (int key = 0; key < 8; ++key) {
    const HttpReply reply = http.get(std::string{check_path} + "?key=kept-" + std::to_string(key));
    EXPECT_EQ(reply.status, 503);
    EXPECT_TRUE(reply.headers.contains("retry-after"));
    EXPECT_THAT(reply.body, Not(HasSubstr("present")));
  }
  EXPECT_EQ(http.post(add_path, keys("refused", 0, 100)).status, 503);

  cluster.start_all();
  EXPECT_EQ(trues(cluster.router().client().post(check_path, keys("kept", 0, 100))), 100);
  expect_whole(cluster);
}

}  // namespace
}  // namespace bloomery::test
