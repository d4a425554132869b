// What the recorded exchanges cannot show of the cuckoo commands.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <nlohmann/json.hpp>

#include "tests/router/resp/resp_client.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

// The numbers from `first` up to `end` follow the words.
Args with_numbers(Args words, int first, int end) {
  for (int number = first; number < end; ++number) words.push_back(std::to_string(number));
  return words;
}

std::size_t ones_in(const std::string& reply) { return std::ranges::count(split(reply), ":1"); }

// Each client sends every key twice in one command, while the table has to grow.
void expect_racing_adds_count_once(const FreePort& port, int rounds,
                                   const std::function<void(int)>& meanwhile) {
  constexpr int round_keys = 2000;
  std::deque<RespClient> clients;
  while (clients.size() < 4) clients.emplace_back(port.number());
  for (int round = 0; round < rounds; ++round) {
    const int first = round * round_keys;
    const Args once = with_numbers({"CF.INSERTNX", "f", "ITEMS"}, first, first + round_keys);
    const std::string twice = encoded(with_numbers(once, first, first + round_keys));
    for (RespClient& client : clients) client.send(twice);
    meanwhile(round);
    std::size_t added = 0;
    for (RespClient& client : clients) {
      const std::string reply = client.reply();
      ASSERT_THAT(reply, StartsWith("*4000\r\n"));
      added += ones_in(reply);
    }
    ASSERT_EQ(added, round_keys);
  }
  // All are present, and there is one count for each.
  const int keys = rounds * round_keys;
  EXPECT_EQ(ones_in(clients[0].call(with_numbers({"CF.MEXISTS", "f"}, 0, keys))), keys);
  EXPECT_EQ(clients[0]("BF.CARD f"), fmt::format(":{}\r\n", keys));
}

TEST(RespCuckoo, RacingConditionalAddsCountOnceWhileTheFilterGrowsAndSplits) {
  const RespServe server{{"--split-at=256KiB"}};
  expect_racing_adds_count_once(server.port, 30, [](int) {});
}

TEST(RespCuckoo, RacingConditionalAddsCountOnceWhileANodeIsKilled) {
  RespCluster setup{{"--request-timeout=50s"}};
  ASSERT_EQ(
      setup.cluster.router().client().put("/v1/filters/f", R"({"type":"counting","partitions":8})").status,
      201);
  ClusterNode& leader = setup.cluster.leader_of(0);
  expect_racing_adds_count_once(setup.port, 6, [&leader](int round) {
    if (round == 3) leader.kill();
  });
}

TEST(RespCuckoo, AReplayOfTheLogGivesTheSameCounts) {
  RespServe server;
  RespClient before = server.client();
  before("CF.INSERT f ITEMS 0 0");
  ASSERT_EQ(ones_in(before.call(with_numbers(with_numbers({"CF.INSERTNX", "f", "ITEMS"}, 0, 3000), 0, 3000))),
            2999);
  server.serve.kill();
  server.serve.restart();
  RespClient after = server.client();
  expect_replies(after, {{"CF.COUNT f 0", ":2"}, {"CF.COUNT f 2999", ":1"}, {"BF.CARD f", ":3001"}});
}

TEST(RespCuckoo, AConditionalAddReachesARebuildOnce) {
  const RespServe server;
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  client("CF.ADD f old");
  const std::string id = nlohmann::json::parse(http.post("/v1/filters/f/rebuilds", "{}").body).at("id");
  expect_replies(client,
                 {{"CF.INSERTNX f ITEMS old new new", "*3\r\n:0\r\n:1\r\n:0"}, {"CF.ADDNX f old", ":0"}});
  ASSERT_EQ(http.post("/v1/filters/f/rebuilds/" + id + "/commit", R"({"allow_shrink":true})").status, 200);
  expect_replies(client, {{"CF.COUNT f old", ":1"}, {"CF.COUNT f new", ":1"}});
}

TEST(RespCuckoo, NoTypeDeniesAKeyThatItHas) {
  const RespServe server;
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  for (const std::string settings :
       {R"({"type":"bloom"})", R"({"type":"set"})", R"({"type":"counting"})", R"({"type":"classic"})",
        R"({"type":"rolling","window_seconds":3600})", R"({"layout":"redisbloom"})"}) {
    SCOPED_TRACE(settings);
    ASSERT_EQ(http.put("/v1/filters/f", settings).status, 201);
    expect_replies(client, {{"BF.ADD f a", ":1"},
                            {"CF.ADD f b", ":1"},
                            {"CF.INSERTNX f ITEMS a c c", "*3\r\n:0\r\n:1\r\n:0"},
                            {"CF.MEXISTS f a b c d", "*4\r\n:1\r\n:1\r\n:1\r\n:0"},
                            {"BF.MEXISTS f a b c d", "*4\r\n:1\r\n:1\r\n:1\r\n:0"},
                            {"CF.COUNT f a", ":1"},
                            {"CF.COUNT f d", ":0"},
                            {"TYPE f", "+MBbloom--"}});
    const bool removes = settings.find("set") != settings.npos || settings.find("counting") != settings.npos;
    EXPECT_THAT(client("CF.DEL f a"), StartsWith(removes ? ":1" : "-ERR the type of \"f\""));
    expect_replies(client, {{"CF.EXISTS f a", removes ? ":0" : ":1"}, {"DEL f", ":1"}});
  }
}

TEST(RespCuckoo, AConditionalAddIsRefusedWhereKeysShareCounts) {
  const RespServe server;
  RespClient client = server.client();
  for (const std::string layout : {"fingerprints", "counters"}) {
    const std::string settings = fmt::format(R"({{"type":"counting","layout":"{}"}})", layout);
    ASSERT_EQ(server.serve.client().put("/v1/filters/f", settings).status, 201);
    EXPECT_EQ(client("CF.ADD f a"), ":1\r\n");
    EXPECT_THAT(client("CF.ADDNX f b"), StartsWith("-ERR \"f\" has the layout " + layout));
    expect_replies(client, {{"CF.COUNT f a", ":1"}, {"CF.EXISTS f b", ":0"}, {"DEL f", ":1"}});
  }
}

TEST(RespCuckoo, AnAddMakesACountingFilterUnlessATemplateFits) {
  const RespServe server;
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  ASSERT_EQ(http.put("/v1/templates/t:", R"({"type":"set"})").status, 201);
  expect_replies(client, {{"CF.ADDNX t:1 a", ":1"}, {"CF.ADD f a", ":1"}});
  EXPECT_THAT(http.get("/v1/filters/t:1").body, HasSubstr(R"("type":"set")"));
  EXPECT_THAT(http.get("/v1/filters/f").body,
              testing::AllOf(HasSubstr(R"("type":"counting")"), HasSubstr(R"("layout":"hashes")")));

  EXPECT_EQ(ones_in(client.call(with_numbers({"CF.INSERT", "f", "ITEMS"}, 0, 40'000))), 40'000);
  EXPECT_EQ(ones_in(client.call(with_numbers({"CF.MEXISTS", "f"}, 40'000, 50'000))), 0);
  EXPECT_THAT(client("CF.INFO f"),
              testing::AllOf(StartsWith("*16\r\n+Size\r\n"),
                             testing::EndsWith("+Number of buckets\r\n:32768\r\n+Number of filters\r\n:1\r\n"
                                               "+Number of items inserted\r\n:40001\r\n"
                                               "+Number of items deleted\r\n:0\r\n+Bucket size\r\n:2\r\n"
                                               "+Expansion rate\r\n:1\r\n+Max iterations\r\n:20\r\n")));
}

}  // namespace
}  // namespace bloomery::test
