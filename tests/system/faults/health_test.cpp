#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

ClusterShape small(int nodes, int replicas) {
  return {.nodes = nodes,
          .replicas = replicas,
          .shards = 2,
          .node_args = {"--threads=1"},
          .router_args = {"--threads=1"}};
}

std::string command(const Daemon& router, Args args) {
  args.insert(args.begin(), {bloomery_binary, "cluster"});
  args.push_back("--url=" + router.url());
  const Process process{args};
  EXPECT_EQ(process.wait(), 0);
  return process.out();
}

template <class Read>
testing::AssertionResult comes_to_match(Read read, const std::string& pattern) {
  std::string text;
  return testing::AssertionResult{
             wait_until([&] { return testing::Value(text = read(), ContainsRegex(pattern)); })}
         << text;
}

testing::AssertionResult shows(const Daemon& router, const std::string& pattern) {
  return comes_to_match([&] { return command(router, {"status"}); }, pattern);
}

testing::AssertionResult measures(const Daemon& router, const std::string& line) {
  return comes_to_match([&] { return router.client().get("/metrics").body; }, "\nbloomery_" + line + "\n");
}

testing::AssertionResult logs(const Daemon& daemon, const std::string& pattern) {
  return comes_to_match([&] { return daemon.process().err(); }, pattern);
}

void expect_refused(const Daemon& daemon, const std::string& pattern) {
  EXPECT_EQ(daemon.process().wait(), 1);
  EXPECT_THAT(daemon.process().err(), ContainsRegex(pattern));
}

TEST(Health, IsNotClaimedWhenEtcdAndEveryNodeAreDead) {
  Cluster cluster{small(1, 1)};
  ClusterRouter& router = cluster.router();
  EXPECT_TRUE(shows(router, "^Healthy.*\nCluster version: 2. Every shard answered in the last [1-4] s"));
  cluster.etcd().kill();
  EXPECT_TRUE(shows(router, "^Not healthy.*\n- etcd last answered this router [0-9]+ s ago.*\nn0 +up"));
  EXPECT_EQ(router.client().get("/readyz").status, 200);

  cluster.node(0).kill();
  EXPECT_TRUE(shows(router, "Unavailable shards: 2 of 2.*\nn0 +unreachable"));
  EXPECT_EQ(router.client().get("/readyz").status, 503);
  for (const char* line : {"cluster_healthy 0", "leaderless_shards 2", "etcd_unreachable 1"}) {
    EXPECT_TRUE(measures(router, line));
  }

  router.kill();
  router.start();
  ASSERT_TRUE(wait_until([&] { return router.client().get("/healthz").status == 200; }));
  EXPECT_TRUE(shows(router, "^Not known: the router cannot read etcd.*" + cluster.etcd().address()));
}

TEST(Health, ARouterWithTheWrongSecretIsNeitherHealthyNorReady) {
  ClusterShape shape = small(1, 1);
  shape.node_args.emplace_back("--cluster-secret=right");
  shape.router_args.emplace_back("--cluster-secret=right");
  Cluster cluster{shape};
  ClusterRouter wrong{cluster.etcd().url(), {"--cluster-secret=wrong", "--threads=1"}};
  wrong.start();
  ASSERT_TRUE(logs(wrong, "differs"));
  EXPECT_TRUE(shows(wrong, "^Not healthy.*check --cluster-secret.*cannot be reached.*\nn0 +unreachable"));
  EXPECT_EQ(wrong.client().get("/readyz").status, 503);
}

TEST(Health, ADrainedNodeThatIsDeadIsDown) {
  Cluster cluster{small(2, 1)};
  EXPECT_THAT(command(cluster.router(), {"drain", "n1"}), HasSubstr("is drained"));
  ASSERT_EQ(cluster.node(1).terminate(), 0);
  EXPECT_TRUE(shows(cluster.router(), "^Healthy.*\nn1 +down"));
  EXPECT_THAT(command(cluster.router(), {"drain", "n1"}), HasSubstr("is drained"));
}

TEST(Health, AFullEtcdIsShownWithItsCureAndAMemberStillRestarts) {
  ClusterShape shape = small(3, 3);
  shape.shards = 1;
  Cluster cluster{shape};
  HttpClient etcd = cluster.etcd().client();
  const auto status = nlohmann::json::parse(etcd.post("/v3/maintenance/status", "{}").body);
  const auto alarm = [&](const char* action) {
    const nlohmann::json request{{"action", action}, {"memberID", status.at("leader")}, {"alarm", "NOSPACE"}};
    ASSERT_EQ(etcd.post("/v3/maintenance/alarm", request.dump()).status, 200);
  };
  alarm("ACTIVATE");
  EXPECT_TRUE(shows(cluster.router(), "^Not healthy.*NOSPACE.*etcdctl alarm disarm"));
  EXPECT_TRUE(measures(cluster.router(), "etcd_alarms 1"));

  ClusterNode& leader = cluster.leader_of(0);
  ClusterNode& follower = cluster.node(&leader == &cluster.node(0) ? 1 : 0);
  follower.kill();
  EXPECT_TRUE(logs(leader, "cannot change the record of shard 0.*NOSPACE"));
  follower.restart();
  HttpClient http = cluster.router().client();
  EXPECT_TRUE(wait_until([&] { return http.put("/v1/filters/f", "{}").status / 100 == 2; }));
  EXPECT_TRUE(shows(cluster.router(), "\n" + follower.name() + " +up"));

  alarm("DEACTIVATE");
  cluster.wait_until_healthy();
}

TEST(Strangers, ANewNodeEntersAFoundedClusterOfTheDefaultNameOnlyIfItIsToldTo) {
  Cluster cluster{small(1, 1)};
  ClusterNode stranger{"theirs", cluster.etcd().url(), {"--threads=1"}};
  stranger.environment.clear();
  stranger.start();
  expect_refused(stranger, "\"n0\".*pass --join.*--cluster NAME");
  EXPECT_THAT(command(cluster.router(), {"status"}), Not(HasSubstr("theirs")));
  stranger.extra_args.emplace_back("--join");
  stranger.restart();
  EXPECT_TRUE(shows(cluster.router(), "\ntheirs +up"));

  ClusterNode founder{
      "a", cluster.etcd().url(), {"--threads=1", "--cluster=eu", "--replicas=1", "--shards=1"}};
  ClusterNode later{"b", cluster.etcd().url(), {"--threads=1", "--cluster=eu"}};
  for (ClusterNode* node : {&founder, &later}) {
    node->environment.clear();
    node->restart();
  }
}

TEST(Strangers, ANodeThatStartsBeforeItsVolumeIsMountedTakesNothingOver) {
  Cluster cluster{small(3, 3)};
  ClusterNode& node = cluster.node(0);
  node.environment.clear();
  ASSERT_EQ(node.terminate(), 0);
  const TempDir volume;
  std::filesystem::rename(node.data(), volume.path());
  node.start();
  expect_refused(node, "volume is mounted.*--replace");

  std::filesystem::remove_all(node.data());
  std::filesystem::rename(volume.path(), node.data());
  node.restart();
  cluster.wait_until_healthy();
}

TEST(Strangers, AClusterThatHasHadCredentialsRefusesProcessesWithoutThemEvenAfterEtcdIsLost) {
  ClusterShape shape = small(1, 1);
  shape.node_args = {"--threads=1", "--cluster-secret=hush"};
  shape.router_args = {"--threads=1", "--cluster-secret=hush", "--token=guard"};
  shape.token = "guard";
  Cluster cluster{shape};
  ClusterNode& node = cluster.node(0);
  ASSERT_TRUE(wait_until([&] { return std::filesystem::exists(node.data() / "cluster-had-tokens"); }));

  ClusterRouter open{cluster.etcd().url(), {"--threads=1", "--cluster-secret=hush", "--trusted-network"}};
  open.start();
  expect_refused(open, "has required tokens.*--allow-anonymous");
  open.extra_args.emplace_back("--allow-anonymous");
  open.restart();
  EXPECT_EQ(open.client().get("/v1/filters").status, 200);
  open.kill();
  open.extra_args.pop_back();

  cluster.kill_all();
  cluster.etcd().wipe();
  cluster.etcd().restart();
  node.extra_args = {"--threads=1"};
  node.start();
  expect_refused(node, "have required a secret");
  node.extra_args = shape.node_args;
  node.restart();
  open.start();
  expect_refused(open, "has required tokens");
}

TEST(Strangers, ServeThatHasHadATokenRefusesToStartWithoutOne) {
  Serve serve{{"--threads=1", "--token=guard"}};
  ASSERT_EQ(serve.terminate(), 0);
  serve.extra_args.pop_back();
  serve.start();
  expect_refused(serve, "has been served with tokens.*--allow-anonymous");
  serve.extra_args.emplace_back("--allow-anonymous");
  serve.restart();
  EXPECT_EQ(serve.client().get("/v1/filters").status, 200);
}

}  // namespace
}  // namespace bloomery::test
