// What a release left on disk and in etcd when it was killed. make_fixtures.sh says what that holds.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"
#include "tests/system/faults/workload.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;

void unpack(const std::string& archive, const fs::path& folder) {
  const Process tar{{"tar", "-xf", std::string{UPGRADE_FIXTURES} + "/" + archive, "-C", folder}};
  ASSERT_EQ(tar.wait(), 0);
}

void expect_keys(const Daemon& front, const std::vector<std::string>& prefixes) {
  HttpClient http = front.client();
  for (const char* filter : {"bloom", "counting", "rolling", "classic", "expiring"}) {
    const std::string path = fmt::format("/v1/filters/{}/check", filter);
    for (const std::string& prefix : prefixes) {
      const HttpReply reply = http.post(path, keys(prefix, 0, 300));
      EXPECT_EQ(trues(reply), 300) << filter << ", " << prefix << ": " << reply.body.substr(0, 300);
    }
    EXPECT_EQ(trues(http.post(path, keys("never", 0, 300))), 0) << filter;
  }
  EXPECT_EQ(http.get("/v1/filters/ballast").status, 404);
  EXPECT_THAT(http.get("/v1/filters/expiring").body, testing::HasSubstr(R"("expires_at":"20)"));
  EXPECT_THAT(http.get("/v1/filters/counting").body, testing::HasSubstr(R"("lost_keys_at":null)"));
}

// The settings are those that make_fixtures.sh gave.
void expect_layouts(const Daemon& front) {
  HttpClient http = front.client();
  for (const auto& [filter, layout] : {std::pair{"bloom", "scattered"},
                                       {"counting", "counters"},
                                       {"rolling", "scattered"},
                                       {"classic", "guava"}}) {
    EXPECT_EQ(nlohmann::json::parse(http.get(fmt::format("/v1/filters/{}", filter)).body).at("layout"),
              layout);
  }
  const std::string settings = R"({"type":"counting","capacity":1000,"error_rate":1e-6})";
  EXPECT_EQ(http.put("/v1/filters/counting", settings).status, 200);
  EXPECT_EQ(http.post("/v1/filters/counting/add", R"({"key":"saved-0","create":)" + settings + "}").status,
            200);
}

// One reply is in the checkpoint, and the other comes from the replay of the log.
void expect_remembered_replies(const Daemon& front) {
  HttpClient http = front.client();
  for (const auto& [id, key] : {std::pair{"saved", "once"}, {"logged", "also once"}}) {
    const std::string body = fmt::format(R"({{"keys":["{}"]}})", key);
    EXPECT_EQ(http.post("/v1/filters/counting/add", body, {{"Idempotency-Key", id}}).body,
              R"({"added":[true]})");
    EXPECT_EQ(trues(http.post("/v1/filters/counting/remove", body)), 1) << id;
    EXPECT_EQ(http.post("/v1/filters/counting/check", body).body, R"({"present":[false]})") << id;
  }
}

void add_newer_keys(const Daemon& front) {
  for (const char* filter : {"bloom", "counting", "rolling", "classic", "expiring"}) {
    EXPECT_EQ(trues(front.client().post(fmt::format("/v1/filters/{}/add", filter), keys("newer", 0, 300))),
              300);
  }
}

TEST(FirstRelease, TheDirectoryOfServeOpensWholeAndGoesOn) {
  const TempDir unpacked;
  unpack("1/serve.tar.xz", unpacked.path());
  Serve serve;
  serve.wipe();
  fs::rename(unpacked.path() / "serve", serve.data());
  serve.restart();
  expect_keys(serve, {"saved", "logged"});
  expect_layouts(serve);
  expect_remembered_replies(serve);
  add_newer_keys(serve);
  serve.restart();
  expect_keys(serve, {"saved", "logged", "newer"});
}

TEST(FirstRelease, TheDirectoriesOfNodesAndTheirRecordsInEtcdOpenWholeAndGoOn) {
  const TempDir unpacked;
  unpack("1/cluster.tar.xz", unpacked.path());
  Cluster cluster{{.nodes = 0, .routers = 0, .shards = 2, .router_args = {"--request-timeout=50s"}}};
  const auto stored = nlohmann::json::parse(read_file(unpacked.path() / "etcd.json"));
  for (const nlohmann::json& record : stored.at("kvs")) {
    if (record.contains("lease")) continue;
    const nlohmann::json put{{"key", record.at("key")}, {"value", record.at("value")}};
    ASSERT_EQ(cluster.etcd().client().post("/v3/kv/put", put.dump()).status, 200);
  }
  for (const char* name : {"n0", "n1", "n2"}) {
    ClusterNode& node = cluster.nodes().emplace_back(name, cluster.etcd().url(), Args{});
    fs::rename(unpacked.path() / name, node.data());
    node.start();
  }
  cluster.add_router();
  cluster.wait_until_healthy();
  expect_keys(cluster.router(), {"saved", "logged"});
  expect_layouts(cluster.router());
  expect_remembered_replies(cluster.router());
  add_newer_keys(cluster.router());

  // An emptied node is refilled from checkpoints that are still of version 1.
  cluster.node(0).wipe();
  cluster.node(0).restart();
  cluster.wait_until_healthy();
  EXPECT_THAT(operate(cluster, {"verify"}).text, testing::HasSubstr("Consistent"));
  cluster.node(1).kill();
  expect_keys(cluster.router(), {"saved", "logged", "newer"});
}

}  // namespace
}  // namespace bloomery::test
