#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/cluster.hpp"
#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using Json = nlohmann::json;
using Stopwatch = std::chrono::steady_clock;
using testing::HasSubstr;

Json numbered(int first, int end) {
  Json keys = Json::array();
  for (int key = first; key < end; ++key) keys.push_back(key);
  return {{"keys", keys}};
}

class Types : public testing::Test {
 protected:
  HttpReply send(std::string_view method, const std::string& path, std::string_view body = "",
                 const Headers& headers = {}) {
    return server.client().request(method, "/v1/filters/" + path, body, headers);
  }

  Json succeed(std::string_view method, const std::string& path, std::string_view body = "") {
    const HttpReply reply = send(method, path, body);
    EXPECT_EQ(reply.status / 100, 2) << method << ' ' << path << ": " << reply.body.substr(0, 300);
    return Json::parse(reply.body, nullptr, false);
  }

  // How many of those keys the verb answers true for.
  std::ptrdiff_t trues(const std::string& path, int first, int end) {
    const Json answers = succeed("POST", path, numbered(first, end).dump()).front();
    return std::count(answers.begin(), answers.end(), Json(true));
  }

  void copy(const std::string& from, const std::string& to) {
    succeed("PUT", to + "/import", send("GET", from + "/export").body);
  }

  void crash() { server.restart(); }

  static void expect_refusal(const HttpReply& reply, int status, const std::string& cause) {
    EXPECT_EQ(reply.status, status) << reply.body;
    EXPECT_THAT(reply.body, HasSubstr(cause));
  }

  Serve server{{"--threads", "1"}};
};

TEST_F(Types, AFilterExpiresByItselfAndNeverEarly) {
  const auto began = Stopwatch::now();
  succeed("PUT", "small", R"({"ttl_seconds":2})");
  succeed("PUT", "wide", R"({"ttl_seconds":2,"partitions":5})");
  succeed("PUT", "long", R"({"ttl_seconds":1000})");
  ASSERT_TRUE(wait_until([&] { return send("GET", "small").status == 404; }));
  EXPECT_GE(Stopwatch::now() - began, 2s);
  EXPECT_TRUE(wait_until([&] { return send("POST", "wide/check", R"({"key":"a"})").status == 404; }));
  EXPECT_EQ(send("GET", "long").status, 200);
}

TEST_F(Types, EveryKindOfAddKeepsAFilterThatWouldBeIdle) {
  const std::string keys = R"({"keys":["a"],"create":{"idle_seconds":1,"partitions":3}})";
  succeed("POST", "wide/add", keys);
  succeed("PUT", "source");
  succeed("POST", "source/add", R"({"key":"a"})");
  succeed("PUT", "merged", R"({"like":"source","idle_seconds":1})");
  EXPECT_EQ(succeed("PUT", "shared", R"({"like":"merged"})")["idle_seconds"], 1);
  succeed("PUT", "unused/import?idle_seconds=1", send("GET", "source/export").body);
  const auto began = Stopwatch::now();
  EXPECT_TRUE(wait_until([&] {
    succeed("POST", "wide/add", R"({"key":"a"})");
    succeed("POST", "merged/merge", R"({"from":"source"})");
    EXPECT_THAT(server.client().post("/v1/add", R"({"requests":[{"filter":"shared","keys":["a"]}]})").body,
                HasSubstr("added"));
    return send("GET", "unused").status == 404;
  }));
  EXPECT_GE(Stopwatch::now() - began, 1s);
  const Json before = succeed("PATCH", "wide", R"({"idle_seconds":null})");
  EXPECT_GT(before["last_add_at"], before["created_at"]);
  for (const char* name : {"merged", "shared"})
    EXPECT_EQ(succeed("PATCH", name, R"({"idle_seconds":1e3})")["idle_seconds"], 1000);
  crash();
  const Json after = succeed("GET", "wide");
  for (const char* field : {"created_at", "last_add_at", "idle_seconds"})
    EXPECT_EQ(after[field], before[field]);
}

TEST_F(Types, AChangeSaysWhatItCannotChangeAndCountsOnce) {
  succeed("PUT", "f");
  expect_refusal(send("PATCH", "f", R"({"idle_seconds":9,"seed":1})"), 400, "seed cannot be changed");
  expect_refusal(send("PATCH", "f", R"({"ttl_seconds":9})"), 400, "/expiry");
  expect_refusal(send("PATCH", "f", R"({"idle":9})"), 400, "unknown setting");
  expect_refusal(send("PATCH", "f", R"({"idle_seconds":0})"), 400, "idle_seconds is 0");
  expect_refusal(send("PATCH", "f"), 400, "no setting");
  expect_refusal(send("PATCH", "g", R"({"idle_seconds":9})"), 404, "filter_not_found");
  EXPECT_EQ(succeed("GET", "f")["idle_seconds"], nullptr);
  const Headers once{{"Idempotency-Key", "k"}};
  EXPECT_EQ(send("PATCH", "f", R"({"idle_seconds":500})", once).status, 200);
  succeed("PATCH", "f", R"({"idle_seconds":900})");
  EXPECT_EQ(send("PATCH", "f", R"({"idle_seconds":500})", once).status, 200);
  expect_refusal(send("PUT", "f"), 409, "idle_seconds is 900");
}

TEST_F(Types, ARollingFilterChangesItsSettingsAndKeepsItsKeys) {
  const std::string first = R"({"type":"rolling","window_seconds":1000,"capacity":1000})";
  const Json made = succeed("PUT", "f", first);
  succeed("POST", "f/add", numbered(0, 250).dump());
  const Json changed = succeed("PATCH", "f", R"({"window_seconds":1,"capacity":5000,"error_rate":1e-5})");
  for (const char* field : {"id", "seed", "hash_bytes", "partitions"}) EXPECT_EQ(changed[field], made[field]);
  EXPECT_EQ(changed["error_rate"], 1e-5);
  EXPECT_EQ(changed["earlier_generations"], 6);
  EXPECT_GT(changed["error_rate_bound"], changed["estimated_error_rate"]);
  EXPECT_GT(changed["estimated_error_rate"], 1e-5);
  expect_refusal(send("PUT", "f", first), 409, "window_seconds is 1");
  succeed("PUT", "f", R"({"type":"rolling","window_seconds":1,"capacity":5000,"error_rate":1e-5})");
  EXPECT_EQ(succeed("PUT", "alike", R"({"like":"f"})")["error_rate_bound"], 1e-5);
  copy("f", "copy");
  crash();
  for (const std::string name : {"f", "copy"}) {
    EXPECT_EQ(trues(name + "/check", 0, 250), 250);
    for (const char* field : {"bytes", "earlier_generations", "error_rate_bound"})
      EXPECT_EQ(succeed("GET", name)[field], changed[field]) << name;
  }

  expect_refusal(send("PATCH", "f", R"({"capacity":1e12,"error_rate":1e-9})"), 400, "hashes");
  expect_refusal(send("PATCH", "f", R"({"capacity":1e12,"error_rate":0.001})"), 507, "out_of_memory");
  succeed("POST", "f/rebuilds");
  expect_refusal(send("PATCH", "f", R"({"capacity":7})"), 409, "rebuilding");
  EXPECT_EQ(succeed("GET", "f")["capacity"], 5000);
  succeed("PUT", "fixed", R"({"type":"rolling","window_seconds":1000,"capacity":1000,"grow":false})");
  expect_refusal(send("PATCH", "fixed", R"({"window_seconds":100,"capacity":100})"), 400, "would fill up");
  succeed("PUT", "plain");
  expect_refusal(send("PATCH", "plain", R"({"capacity":7,"idle_seconds":9})"), 400, "only a rolling");
  EXPECT_EQ(succeed("GET", "plain")["idle_seconds"], nullptr);
}

TEST_F(Types, MetricsNameTheFiltersThatNeedAPerson) {
  succeed("PUT", "a%22b%5C", R"({"capacity":100,"grow":false})");
  send("POST", "a%22b%5C/add", numbered(0, 200).dump());
  succeed("PUT", "grown", R"({"capacity":100})");
  succeed("PUT", "within", R"({"type":"rolling","window_seconds":1000,"capacity":400})");
  succeed("PUT", "beyond", R"({"type":"rolling","window_seconds":1000,"capacity":200})");
  for (const std::string name : {"grown", "within", "beyond"})
    succeed("POST", name + "/add", numbered(0, 300).dump());
  const auto shows = [this](const std::string& text) {
    return server.client().get("/metrics").body.find(text) != std::string::npos;
  };
  EXPECT_TRUE(wait_until([&] {
    return shows(R"(bloomery_filter_fullness{filter="a\"b\\"} 1)") &&
           shows("\nbloomery_filters_nearly_full 1\n") && shows("\nbloomery_filters_past_capacity 3\n");
  }));
  EXPECT_FALSE(shows("grown"));
  succeed("DELETE", "a%22b%5C");
  EXPECT_TRUE(wait_until([&] { return !shows("bloomery_filter_fullness{"); }));
}

TEST_F(Types, AnExpiryIsChangedAndFollowsItsFilter) {
  succeed("PUT", "a");
  succeed("PUT", "a/expiry", R"({"expires_at":"2100-02-28T23:30:00.25-01:00"})");
  EXPECT_EQ(succeed("POST", "b/replace", R"({"from":"a"})")["expires_at"], "2100-03-01T00:30:00.250Z");
  crash();
  EXPECT_EQ(succeed("GET", "b")["expires_at"], "2100-03-01T00:30:00.250Z");
  succeed("DELETE", "b/expiry");
  EXPECT_EQ(succeed("GET", "b")["expires_at"], nullptr);
  expect_refusal(send("PUT", "b/expiry", R"({"expires_at":"2100-02-29T00:00:00Z"})"), 400, "expires_at");
  expect_refusal(send("PUT", "b/expiry", R"({"ttl_seconds":0})"), 400, "ttl_seconds is 0");
  succeed("DELETE", "b");
  EXPECT_EQ(send("DELETE", "b/expiry").status, 404);
}

TEST_F(Types, AReplaceCanSpareANameInUse) {
  succeed("PUT", "a");
  succeed("PUT", "b");
  expect_refusal(send("POST", "b/replace", R"({"from":"a","overwrite":false})"), 409, "filter_exists");
  succeed("POST", "c/replace", R"({"from":"a","overwrite":false})");
}

TEST_F(Types, ClientsRaceToCreateInsideAnAdd) {
  std::vector<std::string> bodies(6);
  {
    std::vector<std::jthread> clients;
    clients.reserve(bodies.size());
    for (std::size_t client = 0; client < bodies.size(); ++client) {
      clients.emplace_back([&, client] {
        const std::string settings = fmt::format(R"("create" : {{"capacity":{}}} )", 100 + client);
        bodies[client] =
            send("POST", "feed/add",
                 client % 2 == 0 ? "{" + settings + R"(,"key":"a"})" : R"({"key":"a",)" + settings + "}")
                .body;
      });
    }
  }
  EXPECT_EQ(std::ranges::count(bodies, R"({"added":true})"), 1);
  EXPECT_EQ(std::ranges::count(bodies, R"({"added":false})"), 5) << bodies[0] << bodies[1];
  expect_refusal(send("POST", "feed/add", R"({"key":"b","create":{"size":1}})"), 400, "size");
  expect_refusal(send("POST", "feed/add", R"({"key":"b","create":{"capacity":1,}})"), 400, "not valid JSON");
  expect_refusal(send("POST", "feed/check", R"({"key":"b","create":{}})"), 400, "only an add");
}

TEST_F(Types, AMergeMakesTheUnionOrSaysWhyNot) {
  succeed("PUT", "a", R"({"capacity":30000,"partitions":3,"seed":1})");
  succeed("PUT", "b", R"({"like":"a"})");
  trues("a/add", 0, 20000);
  trues("b/add", 5000, 25000);
  EXPECT_NEAR(succeed("POST", "a/merge", R"({"from":"b"})")["count"].get<double>(), 25000, 1500);
  crash();
  EXPECT_EQ(trues("a/check", 0, 25000), 25000);

  succeed("PUT", "c", R"({"like":"a"})");
  trues("c/add", 50000, 75000);
  const Json before = succeed("GET", "a");
  expect_refusal(send("POST", "a/merge", R"({"from":"c"})"), 409, "filter_full");
  EXPECT_EQ(succeed("GET", "a"), before);

  succeed("PUT", "d", R"({"capacity":30000,"partitions":3,"seed":2})");
  expect_refusal(send("POST", "a/merge", R"({"from":"d"})"), 409, "seed");
  expect_refusal(send("PUT", "e", R"({"like":"a","capacity":5})"), 400, "leave capacity out");
  EXPECT_EQ(send("PUT", "e", R"({"like":"nothing"})").status, 404);
}

TEST_F(Types, ARemoveCountsOnceAndSparesOtherKeys) {
  succeed(
      "PUT", "c",
      R"({"type":"counting","layout":"counters","capacity":5000,"error_rate":1e-6,"partitions":3,"seed":1})");
  trues("c/add", 0, 2000);
  trues("c/add", 0, 500);
  const auto remove = [&] {
    return send("POST", "c/remove", numbered(0, 1000).dump(), {{"Idempotency-Key", "k"}});
  };
  const HttpReply first = remove();
  ASSERT_EQ(first.status, 200) << first.body;
  crash();
  EXPECT_EQ(remove().body, first.body);
  copy("c", "copy");
  for (const std::string name : {"c", "copy"}) {
    EXPECT_EQ(trues(name + "/check", 0, 500) + trues(name + "/check", 1000, 2000), 1500);
    EXPECT_EQ(trues(name + "/remove", 500, 1000), 0);
    EXPECT_EQ(succeed("GET", name)["count"], 1500);
  }
  succeed("PUT", "plain");
  expect_refusal(send("POST", "plain/remove", R"({"key":"a"})"), 409, "only counting");
}

TEST_F(Types, AKeyLeavesAnIdleRollingFilterOnlyAfterItsWindow) {
  const Json fresh = succeed(
      "PUT", "r", R"({"type":"rolling","window_seconds":2,"capacity":100,"error_rate":1e-6,"partitions":2})");
  EXPECT_EQ(fresh["window_seconds"], 2);
  const auto began = Stopwatch::now();
  EXPECT_GE(trues("r/add", 0, 1000), 999);
  crash();
  ASSERT_TRUE(wait_until([&] { return trues("r/check", 0, 1000) < 1000; }));
  EXPECT_GE(Stopwatch::now() - began, 2s);
  EXPECT_TRUE(wait_until([&] { return succeed("GET", "r")["count"] == 0; }));
  EXPECT_EQ(succeed("GET", "r")["bytes"], fresh["bytes"]);

  succeed("PUT", "week", R"({"type":"rolling","window_seconds":604800,"capacity":100})");
  trues("week/add", 0, 1000);
  copy("week", "copy");
  EXPECT_EQ(trues("copy/check", 0, 1000), 1000);
}

TEST_F(Types, AClassicFilterGoesThroughGuavasFormat) {
  succeed("PUT", "a", R"({"type":"classic","capacity":100000})");
  trues("a/add", 0, 20000);
  crash();
  const std::string file = send("GET", "a/export?format=guava").body;
  EXPECT_EQ(succeed("PUT", "b/import?format=guava", file)["type"], "classic");
  EXPECT_TRUE(send("GET", "b/export?format=guava").body == file);
  EXPECT_EQ(trues("b/check", 0, 20000), 20000);
  expect_refusal(send("PUT", "cut/import?format=guava", file.substr(0, file.size() - 1)), 400, "short");
  EXPECT_EQ(send("GET", "cut").status, 404);

  succeed("PUT", "tiny", R"({"type":"classic","capacity":10})");
  expect_refusal(send("POST", "tiny/add", numbered(0, 50).dump()), 409, "null");
  succeed("PUT", "plain");
  expect_refusal(send("GET", "plain/export?format=guava"), 409, "classic");
}

TEST_F(Types, AFileOfGuavasComesBackUntouchedAndIsFullAtItsRate) {
  const std::string file = read_file(BLOOMERY_GUAVA_FILE);
  succeed("PUT", "g/import?format=Guava", file);
  EXPECT_EQ(send("GET", "g/export?format=guava").body, file);
  EXPECT_EQ(send("POST", "g/check", R"({"keys":["alice","bob"]})").body, R"({"present":[true,true]})");
  succeed("PUT", "h", R"({"like":"g"})");
  for (const std::string name : {"g", "h"}) {
    expect_refusal(send("POST", name + "/add", numbered(0, 1000).dump()), 409, "filter_full");
    const Json filter = succeed("GET", name);
    EXPECT_EQ(filter["count"], filter["capacity"]);
    EXPECT_LE(filter["estimated_error_rate"], filter["error_rate"]);
  }
  expect_refusal(send("POST", "g/merge", R"({"from":"h"})"), 409, "filter_full");
}

TEST_F(Types, SettingsThatDoNotFitTheTypeAreNamed) {
  for (const auto& [settings, cause] :
       {std::pair{R"({"type":"rolling"})", "needs window_seconds"},
        {R"({"window_seconds":5})", "takes no window_seconds"},
        {R"({"type":"counting","layout":"counters","grow":true})", "cannot grow"},
        {R"({"type":"counting","layout":"fingerprints","grow":true})", "cannot grow"},
        {R"({"type":"classic","partitions":2})", "one partition"},
        {R"({"type":"classic","seed":2})", "seed 0"}}) {
    expect_refusal(send("PUT", "f", settings), 400, cause);
  }
}

TEST_F(Types, TextThatIsNotLinesOfKeysIsRefused) {
  succeed("PUT", "f");
  const Headers plain{{"Content-Type", "text/plain"}};
  expect_refusal(send("POST", "f/add", std::string_view{"a\0\n\0b\0", 6}, plain), 400, "UTF-16");
  expect_refusal(send("POST", "f/add", "[\"a\",\n\"b\"]\n", plain), 400, "JSON array");
  EXPECT_EQ(send("POST", "f/add", "[1]\n[2]\n", plain).body, R"({"added":[true,true]})");
}

TEST(TypesInACluster, OutliveANodeAndStayEqualOnEveryReplica) {
  Cluster cluster{{.shards = 4}};
  const auto post = [&](const std::string& path, const std::string& body) {
    const HttpReply reply = cluster.router().client().post("/v1/" + path, body);
    EXPECT_EQ(reply.status, 200) << path << ": " << reply.body;
    return reply.body;
  };
  const std::map<std::string, Json> filters{
      {"counting", {{"type", "counting"}, {"partitions", 4}}},
      {"counters", {{"type", "counting"}, {"layout", "counters"}, {"partitions", 4}}},
      {"fingerprints", {{"type", "counting"}, {"layout", "fingerprints"}, {"partitions", 4}}},
      {"classic", {{"type", "classic"}}},
      {"week", {{"type", "rolling"}, {"window_seconds", 604800}, {"capacity", 50}, {"partitions", 4}}},
      {"second", {{"type", "rolling"}, {"window_seconds", 1}, {"partitions", 4}}},
      {"fleeting", {{"ttl_seconds", 5}, {"partitions", 4}}}};
  for (const auto& [name, settings] : filters) {
    Json body = numbered(0, 500);
    body["create"] = settings;
    post("filters/" + name + "/add", body.dump());
  }
  cluster.nodes().front().kill();
  for (const std::string name : {"counting", "counters", "fingerprints"}) {
    post("filters/" + name + "/remove", numbered(250, 500).dump());
  }
  cluster.start_all();
  cluster.wait_until_healthy();

  for (const std::string name : {"counting", "counters", "fingerprints", "classic", "week"}) {
    EXPECT_THAT(post("filters/" + name + "/check", numbered(0, 250).dump()),
                testing::Not(HasSubstr("false")));
  }
  EXPECT_TRUE(
      wait_until([&] { return cluster.router().client().get("/v1/filters/fleeting").status == 404; }));
  EXPECT_TRUE(
      wait_until([&] { return post("filters/second/check", R"({"key":1})") == R"({"present":false})"; }));
  EXPECT_THAT(post("cluster/verify", ""), HasSubstr(R"("consistent":true)"));
}

}  // namespace
}  // namespace bloomery::test
