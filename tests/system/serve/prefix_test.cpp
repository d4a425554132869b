// Templates, drops by prefix, and pipelines of adds and expiries, against the real program.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "common/base/limits.hpp"
#include "common/protocol/descriptor.hpp"
#include "tests/cli/shell.hpp"
#include "tests/router/resp/resp_client.hpp"

namespace bloomery::test {
namespace {

constexpr std::string_view rolling_template =
    R"({"type":"rolling","window_seconds":600,"capacity":50,"idle_seconds":700,"ttl_seconds":800})";

nlohmann::json described(HttpClient& http, const std::string& name) {
  return nlohmann::json::parse(http.get("/v1/filters/" + name).body);
}

std::string type_of_filter(HttpClient& http, const std::string& name) {
  return described(http, name).value("type", "none");
}

// Asks again for those that found no room in time.
void add_to_numbered(HttpClient& http, const std::string& prefix, int count) {
  nlohmann::json requests;
  for (int number = 0; number < count; ++number)
    requests.push_back({{"filter", fmt::format("{}{}", prefix, number)}, {"key", "k"}});
  ASSERT_TRUE(wait_until([&] {
    const HttpReply reply = http.post("/v1/add", nlohmann::json{{"requests", requests}}.dump());
    return reply.status == 200 && reply.body.find("error") == std::string::npos;
  }));
}

class ByPrefix : public testing::Test {
 protected:
  int add(const std::string& name, std::string_view body = R"({"key":"k"})", const Headers& headers = {}) {
    return http.post("/v1/filters/" + name + "/add", body, headers).status;
  }

  RespServe server{{"--threads", "2"}};
  HttpClient http = server.serve.client();
  RespClient redis = server.client();
};

TEST_F(ByPrefix, AnAddMakesAMissingFilterFromTheLongestPrefixThatFits) {
  EXPECT_EQ(add("seen:1"), 404);
  EXPECT_EQ(http.put("/v1/templates/seen:", "{}").status, 201);
  EXPECT_EQ(http.put("/v1/templates/seen:", rolling_template).status, 200);
  EXPECT_EQ(http.put("/v1/templates/seen:a", R"({"type":"set"})").status, 201);
  EXPECT_EQ(http.get("/v1/filters/seen:1/check?key=k").status, 404);
  EXPECT_EQ(add("seen:1", R"({"key":"k"})", {{"If-Match", "*"}}), 404);
  EXPECT_EQ(redis("BF.INSERT seen:1 NOCREATE ITEMS k"), "-ERR not found\r\n");

  for (const char* name : {"seen:1", "seen:ab", "seen:b"}) EXPECT_EQ(add(name), 200);
  for (int again = 0; again < 2; ++again) EXPECT_EQ(add("seen:2", R"({"key":"k","create":{}})"), 200);
  EXPECT_EQ(http.post("/v1/filters/seen:3/claim", R"({"key":"k"})").status, 200);
  EXPECT_EQ(redis("BF.ADD seen:4 k"), ":1\r\n");
  EXPECT_EQ(redis("BF.INSERT seen:5 CAPACITY 9 ITEMS k"), "*1\r\n:1\r\n");
  add_to_numbered(http, "seen:many", 3);
  for (const char* name : {"seen:1", "seen:2", "seen:3", "seen:4", "seen:5", "seen:b", "seen:many2"}) {
    const nlohmann::json filter = described(http, name);
    EXPECT_EQ(filter.value("window_seconds", 0), 600) << name;
    EXPECT_EQ(filter.value("idle_seconds", 0), 700) << name;
    EXPECT_TRUE(filter.at("expires_at").is_string()) << name;
  }
  EXPECT_EQ(type_of_filter(http, "seen:ab"), "set");

  EXPECT_EQ(add("seen:6", R"({"key":"k","create":{"capacity":9}})"), 200);
  EXPECT_EQ(redis("BF.RESERVE seen:7 0.01 9"), "+OK\r\n");
  EXPECT_EQ(http.del("/v1/templates/seen:").status, 204);
  EXPECT_EQ(http.del("/v1/templates/seen:").status, 404);
  EXPECT_EQ(add("seen:8"), 404);
  EXPECT_EQ(redis("BF.ADD seen:8 k"), ":1\r\n");
  for (const char* name : {"seen:6", "seen:7", "seen:8"}) EXPECT_EQ(type_of_filter(http, name), "bloom");
}

TEST_F(ByPrefix, AReserveTakesTheLayoutOfRedisBloomWhereThatKeepsItsRate) {
  EXPECT_EQ(http.put("/v1/templates/seen:", R"({"layout":"redisbloom"})").status, 201);
  EXPECT_EQ(redis("BF.RESERVE seen:1 0.02 500"), "+OK\r\n");
  EXPECT_EQ(redis("BF.RESERVE seen:1 0.02 500"), "-ERR item exists\r\n");
  EXPECT_EQ(described(http, "seen:1").at("layout"), "redisbloom");
  EXPECT_EQ(described(http, "seen:1").at("capacity"), 500);
  EXPECT_EQ(redis("BF.RESERVE seen:2 1e-6 100"), "+OK\r\n");
  EXPECT_EQ(described(http, "seen:2").at("layout"), "ordered");
}

TEST_F(ByPrefix, ATemplateIsCheckedWhenItIsPutAndOutlivesItsModel) {
  for (const char* bad : {R"({"type":"rolling"})", R"({"capacity":0})", R"({"prefix":"other"})", "[]"})
    EXPECT_EQ(http.put("/v1/templates/t", bad).status, 400) << bad;
  EXPECT_EQ(http.put("/v1/templates/t", R"({"like":"model"})").status, 404);
  EXPECT_EQ(http.get("/v1/templates").body, R"({"templates":[]})");

  ASSERT_EQ(http.put("/v1/filters/model", R"({"type":"set","seed":5})").status, 201);
  EXPECT_EQ(http.put("/v1/templates/t", R"({"like":"model"})").status, 201);
  ASSERT_EQ(http.del("/v1/filters/model").status, 204);
  EXPECT_EQ(http.put("/v1/templates/t", http.get("/v1/templates/t").body).status, 200);
  EXPECT_EQ(add("t1"), 200);
  EXPECT_EQ(described(http, "t1").at("seed"), 5);

  for (std::size_t count = 1; count < limits::records; ++count)
    ASSERT_EQ(http.put(fmt::format("/v1/templates/{}", count), "").status, 201);
  EXPECT_EQ(http.put("/v1/templates/more", "").status, 413);
  EXPECT_EQ(http.put("/v1/templates/t", "").status, 200);
}

TEST_F(ByPrefix, ADropTakesEveryKindOfFilterAndItsRepeatCountsThemAgain) {
  ASSERT_EQ(http.put("/v1/templates/a", R"({"capacity":10})").status, 201);
  add_to_numbered(http, "a:", 300);
  add_to_numbered(http, "a;", 2);
  ASSERT_EQ(http.put("/v1/filters/a:wide", R"({"partitions":5})").status, 201);
  ASSERT_EQ(http.post("/v1/filters/a:0/rebuilds", "{}").status, 201);
  for (const char* query : {"", "?prefix=", "?prefix=%01"})
    EXPECT_EQ(http.del(std::string{"/v1/filters"} + query).status, 400);

  const auto drop = [this] {
    return http.request("DELETE", "/v1/filters?prefix=a:", "", {{"Idempotency-Key", "once"}}).body;
  };
  EXPECT_EQ(drop(), R"({"dropped":301})");
  EXPECT_EQ(add("a:wide"), 200);
  EXPECT_EQ(drop(), R"({"dropped":301})");
  EXPECT_THAT(redis.names(), testing::UnorderedElementsAre("a:wide", "a;0", "a;1"));
}

TEST_F(ByPrefix, TheCommandsUseTemplatesAndTakeNoPatternForASuccess) {
  const Shell shell{server.serve.url()};
  EXPECT_EQ(shell.run(R"(bloomery template set s: --type set >&2; bloomery template list
                         echo k | bloomery add s:1; bloomery add s:2 k --create; bloomery remove s:2 k
                         for f in s:3 s:4; do bloomery add $f k >&2; done; bloomery drop s:3 s:4 s:3)"),
            "s:\t{\"type\":\"set\"}\nadded\tk\nadded\tk\nremoved\tk\nDropped \"s:3\".\nDropped \"s:4\".\n");
  shell.expect_failure("bloomery drop 's:*' --if-exists", 4, "--prefix \"s:\"");
  EXPECT_EQ(shell.run("bloomery drop 's:[1]?' --if-exists"), "There is no filter \"s:[1]?\".\n");
  shell.expect_failure("bloomery drop --prefix s: --prefix t: --yes", 2, "give only one");
  shell.expect_failure("bloomery drop --prefix 's:*' --yes", 4, "no pattern");
  shell.expect_failure("BLOOMERY_PREFIX=s: bloomery drop --yes", 2, "needs NAME or --prefix");
  shell.expect_failure("BLOOMERY_YES=1 bloomery drop --prefix s: </dev/null", 1, "2 filters start");
  EXPECT_EQ(
      shell.run("bloomery drop --prefix s: --yes; bloomery template drop s: >&2; bloomery template list"),
      "Dropped 2 filters.\n");
}

TEST_F(ByPrefix, APipelineOfAddsAndExpiriesDoesWhatItsCommandsDoOneByOne) {
  const std::string add = "BF.ADD {} {}";
  const std::string expire = "EXPIRE {} 1{}000";
  const std::string drop = "EXPIRE {} -{}1";
  const std::vector<Args> mixes{{add, expire},
                                {add, add, expire + " NX", expire + " NX", expire},
                                {add, add, expire, drop},
                                {add, add, expire, expire + " XX", drop, "PERSIST {}", "BF.EXISTS {} {}",
                                 "BF.INSERT {} NOCREATE ITEMS {}", "EXPIRE {} x{}"}};
  // Both have one seed, and so the same false positives.
  for (const char* prefix : {"alone", "piped"})
    ASSERT_EQ(http.put(std::string{"/v1/templates/"} + prefix, R"({"capacity":100,"seed":1})").status, 201);
  const auto thousands_left = [this](const std::string& name) {
    const int seconds = std::stoi(redis("TTL " + name).substr(1));
    return seconds < 0 ? seconds : (seconds + 500) / 1000;
  };
  std::mt19937 random{1};  // NOLINT(cert-*): the same in each run
  for (std::size_t round = 0; round < 16; ++round) {
    constexpr std::size_t commands = 20;
    const Args& forms = mixes[round % mixes.size()];
    std::string pipeline;
    std::string expected;
    for (std::size_t count = 0; count < commands; ++count) {
      const std::string& form = forms[random() % forms.size()];
      const std::string name = fmt::format("{}-{}", round, random() % 4 / 3);
      const auto number = random() % 10;
      expected += redis(fmt::format(fmt::runtime(form), "alone" + name, number));
      pipeline += encoded(split(fmt::format(fmt::runtime(form), "piped" + name, number)));
    }
    ASSERT_TRUE(redis.send(pipeline));
    ASSERT_EQ(redis.replies(commands), expected) << pipeline;
    for (const char* last : {"0", "1"}) {
      const std::string name = fmt::format("{}-{}", round, last);
      ASSERT_EQ(thousands_left("piped" + name), thousands_left("alone" + name)) << pipeline;
      ASSERT_EQ(redis("BF.CARD piped" + name), redis("BF.CARD alone" + name)) << pipeline;
    }
  }
}

TEST(ByPrefixWhenCold, TemplatesAndDropsLastThroughCheckpointsACrashAndARepair) {
  Serve serve{{"--threads", "1", "--max-memory", "128MiB"}};
  HttpClient http = serve.client();
  ASSERT_EQ(http.put("/v1/templates/c", R"({"capacity":80000})").status, 201);
  add_to_numbered(http, "c", 600);
  serve.restart();
  EXPECT_EQ(serve.client().del("/v1/filters?prefix=c").body, R"({"dropped":600})");
  serve.restart();
  EXPECT_EQ(serve.client().get("/v1/filters").body, R"({"filters":[],"next":null})");

  serve.kill();
  std::filesystem::remove_all(serve.data() / "log");
  EXPECT_THAT(Shell{""}.run(fmt::format("bloomery repair --data '{}' --accept-loss", serve.data().string())),
              testing::HasSubstr("template list"));
  serve.restart();
  EXPECT_EQ(serve.client().get("/v1/templates/c").body, R"({"prefix":"c","capacity":80000})");
}

TEST(ByPrefixInACluster, NoRouterUsesAStaleTemplateAndNoneGuesses) {
  Cluster cluster{{.nodes = 2, .routers = 2, .replicas = 1, .shards = 4}};
  HttpClient writer = cluster.router(0).client();
  HttpClient adder = cluster.router(1).client();
  const auto add = [&adder](const std::string& name) {
    return adder.post("/v1/filters/" + name + "/add", R"({"key":"k","create":{}})");
  };
  for (const char* type : {"set", "counting", "bloom"}) {
    ASSERT_EQ(writer.put("/v1/templates/t", fmt::format(R"({{"type":"{}"}})", type)).status / 100, 2);
    ASSERT_EQ(add(std::string{"t"} + type).status, 200);
    EXPECT_EQ(type_of_filter(writer, std::string{"t"} + type), type);
  }

  ClusterNode& keeper = cluster.leader_of(0);
  std::string name = "t";
  while (&cluster.leader_of(home_shard(name, 4)) == &keeper && name.size() < limits::name_bytes) name += 'x';
  cluster.router(1).extra_args = {"--request-timeout", "1s"};
  cluster.router(1).restart();
  adder.move_to(cluster.router(1).port());
  keeper.kill();
  const HttpReply refused = add(name);
  EXPECT_EQ(refused.status, 503);
  EXPECT_THAT(refused.body, testing::HasSubstr("templates cannot be read"));
  EXPECT_EQ(type_of_filter(writer, name), "none");
}

}  // namespace
}  // namespace bloomery::test
