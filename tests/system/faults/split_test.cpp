// Filters that split, in real processes.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"
#include "tests/system/faults/workload.hpp"

namespace bloomery::test {
namespace {

const Args small_partitions{"--split-at", "256KiB"};
constexpr std::uint64_t split_at = 256 * 1024;

nlohmann::json partitions_of(HttpClient& client, const std::string& name) {
  const HttpReply reply = client.get("/v1/filters/" + name + "/partitions");
  return reply.status == 200 ? nlohmann::json::parse(reply.body).at("partitions") : nlohmann::json::array();
}

// Gives the partitions, once there are so many and none is too large.
nlohmann::json settled_partitions(HttpClient& client, const std::string& name, std::size_t least,
                                  std::uint64_t most_bytes) {
  nlohmann::json partitions;
  EXPECT_TRUE(wait_until([&] {
    partitions = partitions_of(client, name);
    return partitions.size() >= least &&
           std::ranges::all_of(partitions, [=](const auto& row) { return row.at("bytes") <= most_bytes; });
  })) << partitions;
  return partitions;
}

std::uint64_t filter_memory(HttpClient& client) {
  const std::string name = "\nbloomery_filter_memory_bytes ";
  const std::string metrics = client.get("/metrics").body;
  return std::stoull(metrics.substr(metrics.find(name) + name.size()));
}

class Splitting : public testing::TestWithParam<std::pair<std::string, std::string>> {};
INSTANTIATE_TEST_SUITE_P(
    Kinds, Splitting,
    testing::Values(std::pair{"bloom", R"({"capacity":1e6,"error_rate":0.05})"},
                    std::pair{"rolling",
                              R"({"type":"rolling","window_seconds":3600,"capacity":1e6,"error_rate":0.3})"},
                    std::pair{"set", R"({"type":"set"})"}, std::pair{"counting", R"({"type":"counting"})"}),
    [](const auto& test) { return test.param.first; });

// The filter is filled where it cannot split, so that its answers before are known.
TEST_P(Splitting, ChangesNoAnswerAndARepeatGetsTheFirstReply) {
  Serve serve;
  HttpClient client = serve.client();
  ASSERT_EQ(client.put("/v1/filters/f", GetParam().second).status, 201);
  constexpr std::size_t batch = 40'000;
  const auto add = [&client](std::size_t number) {
    return client.post("/v1/filters/f/add", keys("k", number * batch, batch),
                       {{"Idempotency-Key", std::to_string(number)}});
  };
  const auto state = [&client] {
    return std::pair{client.post("/v1/filters/f/check", keys("k", 0, 5 * batch)).body,
                     nlohmann::json::parse(client.get("/v1/filters/f").body).at("count")};
  };
  const std::vector<HttpReply> replies{add(0), add(1), add(2)};
  const auto before = state();
  ASSERT_EQ(partitions_of(client, "f").size(), 1U);

  serve.extra_args = small_partitions;
  serve.restart();
  EXPECT_TRUE(add(0).body == replies[0].body);
  std::set<int> shards;
  // Each of a rolling filter's six generations keeps a few pages.
  for (const auto& row : settled_partitions(client, "f", 3, 3 * split_at))
    shards.insert(row.at("shard").get<int>());
  EXPECT_GE(shards.size(), 3U);

  for (int start = 0; start < 2; ++start) {
    EXPECT_TRUE(state() == before);
    for (std::size_t number = 0; number < replies.size(); ++number)
      EXPECT_TRUE(add(number).body == replies[number].body);
    EXPECT_TRUE(state() == before);
    serve.restart();
  }
  EXPECT_EQ(client.del("/v1/filters/f").status, 204);
  EXPECT_TRUE(wait_until([&] { return filter_memory(client) < split_at / 8; })) << filter_memory(client);
}

TEST(SplittingCluster, GoesOnUnderLoadWhileNodesAreKilled) {
  ClusterShape shape = patient(4);
  shape.node_args.insert(shape.node_args.end(), small_partitions.begin(), small_partitions.end());
  Cluster cluster{shape};
  HttpClient client = cluster.router().client();
  {
    const Workload load{cluster};
    for (std::size_t node = 0; node < 2; ++node) {
      const std::size_t before = partitions_of(client, "keys").size();
      EXPECT_TRUE(wait_until(
          [&] { return partitions_of(client, "keys").size() >= std::min<std::size_t>(before + 2, 16); }));
      cluster.node(node).kill();
      load.wait_for_progress();
      cluster.node(node).restart();
      cluster.wait_until_healthy();
    }
    settled_partitions(client, "keys", 16, split_at);
  }
  expect_whole(cluster);
}

TEST(SplittingCluster, LetsAFilterBeReplacedAndDroppedMeanwhile) {
  Serve serve{small_partitions};
  HttpClient client = serve.client();
  for (const std::string name : {"live", "next"}) {
    ASSERT_EQ(client.put("/v1/filters/" + name, R"({"capacity":2e7})").status, 201);
    ASSERT_EQ(trues(client.post("/v1/filters/" + name + "/add", keys(name, 0, 1000))), 1000U);
  }
  ASSERT_TRUE(wait_until([&] { return partitions_of(client, "next").size() > 1; }));
  const HttpReply replaced = client.post("/v1/filters/live/replace", R"({"from":"next"})");
  ASSERT_EQ(replaced.status, 200) << replaced.body;
  EXPECT_EQ(trues(client.post("/v1/filters/live/check", keys("next", 0, 1000))), 1000U);

  const std::size_t at_replace = partitions_of(client, "live").size();
  ASSERT_TRUE(wait_until(
      [&] { return partitions_of(client, "live").size() >= std::min<std::size_t>(at_replace + 1, 128); }));
  EXPECT_EQ(client.del("/v1/filters/live").status, 204);
  EXPECT_TRUE(wait_until([&] { return filter_memory(client) < split_at / 8; })) << filter_memory(client);
}

}  // namespace
}  // namespace bloomery::test
