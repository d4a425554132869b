// A cluster of the last release, whose binary is in RELEASE_BINARY, is upgraded while it serves.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "tests/cli/shell.hpp"
#include "tests/support/serve.hpp"
#include "tests/system/faults/workload.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

ClusterShape released() {
  const char* binary = std::getenv("RELEASE_BINARY");
  if (binary == nullptr) throw std::runtime_error{"run scripts/test-upgrade, which sets RELEASE_BINARY"};
  ClusterShape shape = patient();
  shape.program = binary;
  shape.node_args.emplace_back("--cluster-secret=shared between versions");
  shape.router_args.emplace_back("--cluster-secret=shared between versions");
  return shape;
}

bool is_old(const Daemon& daemon) { return !daemon.program.empty(); }

class Upgrade : public testing::Test {
 protected:
  void upgrade(ClusterNode& node) {
    ASSERT_EQ(node.terminate(), 0);
    load_->wait_for_progress();
    start_newest(node);
  }

  // A load balancer sends its clients to the other router meanwhile.
  void upgrade(ClusterRouter& router) {
    const Daemon& other = cluster_.router(&router == &cluster_.router(0) ? 1 : 0);
    load_->move_clients(other, other);
    ASSERT_EQ(router.terminate(), 0);
    load_->wait_for_progress();
    start_newest(router);
  }

  void start_newest(Daemon& daemon) {
    daemon.program.clear();
    daemon.restart();
    cluster_.wait_until_healthy();
    load_->move_clients(cluster_.router(0), cluster_.router(1));
    load_->wait_for_progress();
    use_every_route();
  }

  // Each filter is made through one router, and read through the other.
  void use_every_route() {
    for (const std::size_t first : {0U, 1U}) {
      HttpClient one = cluster_.router(first).client();
      HttpClient other = cluster_.router(1 - first).client();
      // Once every node is new, a new router's default is a layout that an old router lacks.
      const bool for_old_router = std::ranges::none_of(cluster_.nodes(), is_old) &&
                                  !is_old(cluster_.router(first)) && is_old(cluster_.router(1 - first));
      const char* counting = for_old_router ? R"("counting","layout":"counters")" : R"("counting")";
      const char* bloom = for_old_router ? R"("bloom","layout":"scattered")" : R"("bloom")";
      const char* rolling = for_old_router ? R"("rolling","window_seconds":3600,"layout":"scattered")"
                                           : R"("rolling","window_seconds":3600)";
      for (const char* type : {bloom, counting, R"("classic")", rolling}) {
        const std::string name = fmt::format("f{}", made_.size());
        const std::string path = "/v1/filters/" + name;
        const bool small = type == bloom;
        ok(one.put(path + "-new",
                   fmt::format(R"({{"type":{},"capacity":{},"error_rate":1e-6}})", type, small ? 50 : 5000)));
        const Headers once{{"Idempotency-Key", name}};
        EXPECT_EQ(trues(ok(one.post(path + "-new/add", keys(name, 0, 300), once))), 300);
        EXPECT_EQ(trues(ok(other.post(path + "-new/add", keys(name, 0, 300), once))), 300);
        ok(one.put(path + "-new/expiry", R"({"ttl_seconds":86400})"));
        ok(other.post(path + "/replace", fmt::format(R"({{"from":"{}-new"}})", name)));
        copy(path, cluster_.router(first), cluster_.router(1 - first));
        EXPECT_EQ(trues(ok(one.post(path + "-copy/check", keys(name, 0, 300)))), 300);
        if (small) ok(one.post(path + "/merge", fmt::format(R"({{"from":"{}-copy"}})", name)));
        if (type == counting) ok(one.post(path + "-copy/remove", keys(name, 0, 300)));
        ok(other.del(path + "-copy"));
        EXPECT_THAT(ok(other.get("/v1/filters?prefix=" + name)).body, HasSubstr(name));
        const Headers pinned{{"If-Match", ok(one.get(path)).headers["etag"]}};
        EXPECT_EQ(trues(ok(one.post(path + "/check", keys(name, 0, 300), pinned))), 300);
        ok(one.post(path + "/add", keys(name, 0, 1), pinned));
        ok(one.request("DELETE", path + "/expiry", "", pinned));
        ok(one.request("GET", path + "/export", "", pinned));
        made_.push_back(name);
      }
    }
  }

  // Once every node is new, so is the format of a rolling filter's file, unless an old router writes it.
  void copy(const std::string& path, const Daemon& from, const Daemon& to) {
    const std::string file = ok(from.client().get(path + "/export")).body;
    const HttpReply imported = to.client().put(path + "-copy/import", file);
    if (imported.status / 100 != 2 && is_old(to) && std::ranges::none_of(cluster_.nodes(), is_old)) {
      EXPECT_THAT(imported.body, HasSubstr("the file has export format version 2"));
      ok(from.client().put(path + "-copy/import", file));
    } else {
      ok(imported);
    }
  }

  void expect_upgraded() {
    wait_for_status(cluster_, "Cluster version: 2");
    use_every_route();
    expect_whole(cluster_);
    cluster_.leader_of(0).kill();
    load_->wait_for_progress();
    HttpClient http = cluster_.router().client();
    for (const std::string& name : made_) {
      EXPECT_EQ(trues(http.post("/v1/filters/" + name + "/check", keys(name, 0, 300))), 300) << name;
    }
  }

  static HttpReply ok(HttpReply reply, int line = __builtin_LINE()) {
    EXPECT_EQ(reply.status / 100, 2) << "line " << line << ": " << reply.body;
    return reply;
  }

  Cluster cluster_{released()};
  std::optional<Workload> load_{cluster_};
  std::vector<std::string> made_;
};

TEST_F(Upgrade, NodesFirstKeepsEveryKeyAndShowsNoError) {
  use_every_route();
  for (ClusterNode& node : cluster_.nodes()) upgrade(node);
  upgrade(cluster_.router(0));

  wait_for_status(cluster_, "Cluster version: 2");
  ok(cluster_.router(0).client().post("/v1/filters/s/add", R"({"key":"k","create":{"type":"set"}})"));
  HttpClient old = cluster_.router(1).client();
  for (const HttpReply& reply : {old.get("/v1/filters/s/check?key=k"), old.get("/v1/filters/s/export"),
                                 old.put("/v1/filters/t", R"({"like":"s"})"), old.get("/v1/filters")}) {
    EXPECT_EQ(reply.status, 503);
    EXPECT_THAT(reply.body, HasSubstr("upgrade the router"));
  }

  upgrade(cluster_.router(1));
  EXPECT_EQ(trues(cluster_.router(1).client().get("/v1/filters/s/check?key=k")), 1);
  expect_upgraded();
}

TEST_F(Upgrade, RoutersFirstNamesTheNodesThatHoldBackWhatIsNew) {
  for (ClusterRouter& router : cluster_.routers()) upgrade(router);
  upgrade(cluster_.node(0));
  EXPECT_THAT(operate(cluster_, {"verify"}).text, HasSubstr("upgrade n1, n2"));
  HttpClient http = cluster_.router().client();
  EXPECT_THAT(http.put("/v1/filters/s", R"({"type":"set"})").body, HasSubstr("upgrade n1, n2"));
  const std::string counting = R"({"type":"counting"})";
  EXPECT_THAT(http.put("/v1/filters/early", counting).body, HasSubstr(R"("layout":"counters")"));
  EXPECT_THAT(http.get("/v1/filters/early/count?key=k").body, HasSubstr("upgrade n1, n2"));
  EXPECT_THAT(http.get("/v1/plan?type=counting").body, HasSubstr(R"("layout":"counters")"));
  EXPECT_THAT(http.put("/v1/filters/plain", "{}").body, HasSubstr(R"("layout":"scattered")"));
  EXPECT_THAT(http.put("/v1/filters/o", R"({"layout":"ordered"})").body, HasSubstr("upgrade n1, n2"));
  EXPECT_THAT(http.get("/v1/filters/plain/partitions").body, HasSubstr("upgrade n1, n2"));
  const Shell shell{cluster_.router().url()};
  EXPECT_THAT(shell.run("echo a | bloomery dedup lines --create; bloomery info lines --json"),
              HasSubstr(R"("type":"bloom")"));

  upgrade(cluster_.node(1));
  upgrade(cluster_.node(2));
  wait_for_status(cluster_, "Cluster version: 2");
  HttpClient later = cluster_.router().client();
  EXPECT_EQ(later.put("/v1/filters/s", R"({"type":"set"})").status, 201);
  EXPECT_EQ(later.put("/v1/filters/early", counting).status, 200);
  EXPECT_EQ(later.put("/v1/filters/plain", "{}").status, 200);
  EXPECT_THAT(later.put("/v1/filters/o", "{}").body, HasSubstr(R"("layout":"ordered")"));
  EXPECT_EQ(later.get("/v1/filters/early/count?key=k").body, R"({"counts":0})");
  EXPECT_THAT(later.put("/v1/filters/late", counting).body, HasSubstr(R"("layout":"hashes")"));
  EXPECT_EQ(shell.run(R"(printf 'a\nb\n' | bloomery dedup lines --create)"), "b\n");
  expect_upgraded();
}

TEST_F(Upgrade, AMixedClusterOutlivesTheDeathOfEitherKindOfNode) {
  upgrade(cluster_.router(0));
  upgrade(cluster_.node(0));
  for (const std::size_t index : {0U, 1U}) {
    cluster_.node(index).kill();
    load_->wait_for_progress();
    cluster_.node(index).restart();
    cluster_.wait_until_healthy();
  }
  cluster_.node(1).kill();
  load_->wait_for_progress();
  start_newest(cluster_.node(1));
  upgrade(cluster_.node(2));
  upgrade(cluster_.router(1));
  expect_upgraded();
}

TEST_F(Upgrade, TheReleaseRefusesAnUpgradedDirectoryByName) {
  ClusterNode& node = cluster_.node(0);
  upgrade(node);
  ASSERT_EQ(node.terminate(), 0);
  node.program = released().program;
  node.start();
  EXPECT_EQ(node.process().wait(), 1);
  EXPECT_THAT(node.process().err(), HasSubstr("has format 2, and this version reads format 1"));
  start_newest(node);
}

}  // namespace
}  // namespace bloomery::test
