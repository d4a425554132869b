#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>

#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

const Headers as_text{{"Content-Type", "text/plain"}};

std::size_t occurrences(std::string_view word, std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = text.find(word); at != text.npos; at = text.find(word, at + 1)) ++count;
  return count;
}

std::size_t lines_in(std::string_view text) { return occurrences("\n", text); }

std::string dictionary() {
  std::ostringstream words;
  words << std::ifstream{"/usr/share/dict/american-english-insane"}.rdbuf();
  return std::move(words).str();
}

// No word of the dictionary ends in '#'.
std::string strangers_to(std::string_view words) {
  std::string strangers;
  for (const char letter : words) {
    if (letter == '\n') strangers += '#';
    strangers += letter;
  }
  return strangers;
}

// One filter has to grow, and the other is spread over every shard.
const std::map<std::string, std::string> word_filters{
    {"/v1/filters/grown", R"({"capacity":1e5,"seed":1})"},
    {"/v1/filters/spread", R"({"capacity":7e5,"partitions":64,"grow":false,"seed":2})"}};

void add_words(HttpClient http, const std::string& words) {
  ASSERT_GT(lines_in(words), 600'000);
  for (const auto& [filter, settings] : word_filters) {
    ASSERT_EQ(http.put(filter, settings).status, 201);
    const HttpReply reply = http.post(filter + "/add", words, as_text);
    ASSERT_EQ(reply.status, 200) << reply.body.substr(0, 200);
    EXPECT_GE(occurrences("true", reply.body), lines_in(words) * 99 / 100);
  }
}

void expect_words(HttpClient http, const std::string& words) {
  const std::size_t count = lines_in(words);
  for (const auto& [filter, settings] : word_filters) {
    EXPECT_EQ(occurrences("true", http.post(filter + "/check", words, as_text).body), count) << filter;
    const HttpReply strangers = http.post(filter + "/check", strangers_to(words), as_text);
    EXPECT_GE(occurrences("false", strangers.body), count * 99 / 100) << filter;
  }
}

TEST(Dictionary, SurvivesTheKillingOfServe) {
  const std::string words = dictionary();
  Serve serve;
  add_words(serve.client(), words);
  serve.restart();
  expect_words(serve.client(), words);
}

TEST(Dictionary, SurvivesTheKillingOfAWholeCluster) {
  const std::string words = dictionary();
  // Under a sanitizer, one add of the whole list can outlast the default.
  Cluster cluster{{.shards = 64, .router_args = {"--request-timeout=50s"}}};
  add_words(cluster.router().client(), words);
  cluster.kill_all();
  cluster.etcd().restart();
  cluster.start_all();
  cluster.wait_until_healthy();
  expect_words(cluster.router().client(), words);
  EXPECT_THAT(cluster.router().client().post("/v1/cluster/verify", "").body,
              HasSubstr(R"("consistent":true)"));

  const std::string status = cluster.router().client().get("/v1/cluster").body;
  for (const ClusterNode& node : cluster.nodes()) {
    EXPECT_THAT(status, HasSubstr(fmt::format(R"("leader":"{}")", node.name())));
  }
}

TEST(Start, ProcessesWaitForEachOtherInAnyOrder) {
  Cluster cluster{{.nodes = 0, .routers = 0}};
  cluster.etcd().kill();
  ClusterRouter& router = cluster.add_router({"--request-timeout=200ms"});
  cluster.add_node();
  ASSERT_TRUE(wait_until([&] { return router.client().get("/healthz").status == 200; }));
  EXPECT_EQ(router.client().get("/readyz").status, 503);
  HttpReply early = router.client().get("/v1/filters/f/check?key=a");
  EXPECT_EQ(early.status, 503);
  EXPECT_NE(early.headers["retry-after"], "");

  cluster.etcd().restart();
  cluster.add_node();
  cluster.add_node();
  cluster.wait_until_healthy();
  EXPECT_TRUE(wait_until([&] { return router.client().get("/v1/filters/f/check?key=a").status == 404; }));
}

TEST(Start, AFailureHasAOneLineCause) {
  const Serve serve;
  const TempDir elsewhere;
  const auto expect_cause = [](Args args, int code, const std::string& cause) {
    args.insert(args.begin(), {bloomery_binary, "serve"});
    const Process process{args};
    EXPECT_EQ(process.wait(), code);
    EXPECT_THAT(process.err(), HasSubstr(cause));
    EXPECT_EQ(lines_in(process.err()), 1);
  };
  expect_cause({"--listen", serve.address(), "--data", elsewhere.path()}, 1, "in use");
  expect_cause({"--listen", FreePort{}.address(), "--data", serve.data()}, 1, "locked");
  expect_cause({"--listen", FreePort{}.address(), "--data", "/dev/null/data"}, 1, "/dev/null/data");
  expect_cause({"--max-memory", "lots"}, 2, "--max-memory");
  expect_cause({"--lisen", "127.0.0.1:1"}, 2, "--lisen");
}

TEST(Stop, EveryProcessEndsCleanlyOnASignal) {
  Serve serve;
  ASSERT_EQ(serve.client().put("/v1/filters/f", "").status, 201);
  ASSERT_EQ(serve.client().post("/v1/filters/f/add", R"({"key":"a"})").status, 200);
  serve.process().signal(SIGINT);
  EXPECT_EQ(serve.process().wait(), 0);
  serve.restart();
  EXPECT_EQ(serve.client().get("/v1/filters/f/check?key=a").body, R"({"present":true})");
  EXPECT_EQ(serve.terminate(), 0);

  Cluster cluster;
  EXPECT_EQ(cluster.router().terminate(), 0);
  for (ClusterNode& node : cluster.nodes()) EXPECT_EQ(node.terminate(), 0);
}

TEST(Memory, MoreFiltersThanFitKeepTheirKeysThroughAKill) {
  Serve serve{{"--max-memory", "128MiB"}};
  constexpr int filters = 300;
  HttpClient http = serve.client();
  for (int number = 0; number < filters; ++number) {
    // Of 70 and 430 KB, on either side of the size that is fetched in one step.
    const std::string body = fmt::format(R"({{"key":"k{}","create":{{"capacity":{}}}}})", number,
                                         number % 2 == 0 ? 50'000 : 320'000);
    ASSERT_TRUE(wait_until(
        [&] { return http.post(fmt::format("/v1/filters/f{}/add", number), body).status == 200; }));
  }
  serve.restart();
  HttpClient again = serve.client();
  for (int number = 0; number < filters; ++number) {
    ASSERT_EQ(again.get(fmt::format("/v1/filters/f{0}/check?key=k{0}", number)).body, R"({"present":true})");
  }
  EXPECT_EQ(occurrences("\"name\"", again.get("/v1/filters?limit=1000").body), filters);
}

}  // namespace
}  // namespace bloomery::test
