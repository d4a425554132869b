// /v1/check and /v1/add, against the real program.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

class ManyRoutes : public testing::Test {
 protected:
  using Fields = nlohmann::json;

  void create(const std::string& name, std::string_view settings = "") {
    ASSERT_EQ(http->put("/v1/filters/" + name, settings).status, 201);
  }

  // With each error as its code alone.
  static Fields plainly(Fields result) {
    if (result.contains("error")) result["error"] = Fields(result["error"]["code"]);
    return result;
  }
  Fields many(const std::string& route, const Fields& requests, const Headers& headers = {}) {
    const HttpReply reply = http->post("/v1/" + route, Fields{{"requests", requests}}.dump(), headers);
    EXPECT_EQ(reply.status, 200) << reply.body;
    Fields results = Fields::parse(reply.body).at("results");
    for (Fields& result : results) result = plainly(result);
    return results;
  }
  Fields alone(const std::string& path, const Fields& body) {
    return plainly(Fields::parse(http->post("/v1/filters/" + path, body.dump()).body));
  }

  Serve serve{{"--threads", "2"}};
  // Between them they reach both loops, and only one loop hears of each change.
  std::array<HttpClient, 4> clients{serve.client(), serve.client(), serve.client(), serve.client()};
  HttpClient* http = clients.data();
};

TEST_F(ManyRoutes, EachRequestGetsWhatItWouldGetAlone) {
  const std::vector<std::string> settings{R"({"seed":1,"capacity":20})",
                                          R"({"seed":2,"capacity":15,"grow":false})",
                                          R"({"seed":3,"partitions":3})",
                                          R"({"seed":4,"type":"set"})",
                                          R"({"seed":5,"type":"counting","layout":"counters"})",
                                          R"({"seed":6,"type":"rolling","window_seconds":3600})",
                                          R"({"type":"classic"})"};
  for (std::size_t number = 0; number < settings.size(); ++number) {
    for (const char* prefix : {"f", "twin"}) create(fmt::format("{}{}", prefix, number), settings[number]);
  }
  std::mt19937 random{1};  // NOLINT(cert-*): the same in each run
  for (int round = 0; round < 40; ++round) {
    const std::string verb = round % 2 == 0 ? "add" : "check";
    Fields requests;
    Fields expected;
    for (int count = 0; count < 5; ++count) {
      const auto number = random() % (settings.size() + 1);
      Fields request{{"keys", Fields::array()}};
      for (auto keys = random() % 6; keys > 0; --keys) request["keys"].push_back(random() % 80);
      if (random() % 8 == 0) request = {{"key", "é\n"}};
      expected.push_back(alone(fmt::format("twin{}/{}", number, verb), request));
      request["filter"] = fmt::format("f{}", number);
      requests.push_back(request);
    }
    ASSERT_EQ(many(verb, requests), expected) << verb << requests;
  }
}

TEST_F(ManyRoutes, ARequestThatIsWrongInItselfStopsNoOther) {
  EXPECT_EQ(
      many("add?encoding=hex", R"([
      {"filter":"a/b","keys":["6869"]}, {"filter":"a/b","keys":["6869"],"create":{"ttl_seconds":99}},
      {"filter":"a/b","keys":["6869","00"]}, {"filter":"a/b","key":"01","create":{"error_rate":1e-9}},
      {"filter":"","keys":[]}, {"filter":"\u0001x","keys":[]}, {"filter":"a/b","keys":["02","xy"]},
      {"filter":"c","keys":[],"create":{"capacity":0}}])"_json),
      R"([{"error":"filter_not_found"}, {"added":[true]}, {"added":[false,true]}, {"error":"filter_exists"},
      {"error":"invalid_request"}, {"error":"invalid_request"}, {"error":"invalid_request"},
      {"error":"invalid_request"}])"_json);
  Fields requests =
      R"([{"filter":"a/b","keys":["hi","\u0002"]}, {"filter":"a/b","keys":[],"create":{}}])"_json;
  requests.push_back({{"filter", "a/b"}, {"key", std::string(65537, 'k')}});
  EXPECT_EQ(many("check", requests),
            R"([{"present":[true,false]}, {"error":"invalid_request"}, {"error":"too_large"}])"_json);
  EXPECT_EQ(many("check", Fields::array()), Fields::array());
}

TEST_F(ManyRoutes, ABodyOfTheWrongShapeOrSizeChangesNothing) {
  create("f");
  const auto refusal = [this](const std::string& rest) {
    const HttpReply reply = http->post("/v1/add", R"({"requests":[{"filter":"f","key":"a"},)" + rest);
    return fmt::format("{} {}", reply.status, reply.body);
  };
  for (const char* rest :
       {R"({"keys":[]}]})", R"({"filter":"f"}]})", R"({"filter":7,"keys":[]}]})", R"(7]})",
        R"({"filter":"f","keys":[],"lease":"1"}]})", R"({"filter":"f","filter":"g","key":1}]})"})
    EXPECT_THAT(refusal(rest), testing::ContainsRegex("^400 .*requests\\[1\\]: ")) << rest;
  EXPECT_THAT(refusal(R"({"filter":"f","keys":["a",null]}]})"),
              testing::HasSubstr("requests[1]: keys[1] is 'null'"));
  EXPECT_THAT(refusal(R"({"filter":"f","keys":[]}],"more":1})"), testing::StartsWith("400"));

  std::string requests;
  for (int more = 0; more < 9999; ++more) requests += R"({"filter":"f","key":1},)";
  EXPECT_THAT(refusal(requests + R"({"filter":"f","key":1}]})"), testing::StartsWith("413"));
  std::string keys(2 * 1'000'000 - 1, ',');
  for (std::size_t at = 0; at < keys.size(); at += 2) keys[at] = '1';
  EXPECT_THAT(refusal(R"({"filter":"f","keys":[)" + keys + "]}]}"), testing::StartsWith("413"));
  EXPECT_EQ(alone("f/check", {{"keys", {"a", 1}}}), R"({"present":[false,false]})"_json);
  requests.back() = ']';
  EXPECT_THAT(refusal(requests + "}"),
              testing::StartsWith(R"(200 {"results":[{"added":true},{"added":true},{"added":false})"));
}

TEST_F(ManyRoutes, ARepeatCountsOnceWhicheverWayEachAttemptGoes) {
  const Fields requests =
      R"([{"filter":"a","keys":["x"]}, {"filter":"b","keys":["x"]}, {"filter":"b","keys":["x"]}])"_json;
  for (const char* name : {"a", "b"}) create(name, R"({"type":"counting"})");
  many("check", requests);
  // After a start no descriptor is kept, so the first attempt shares no call, and the next does.
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (attempt == 1) serve.restart();
    EXPECT_EQ(many("add", requests, {{"Idempotency-Key", "k"}}),
              R"([{"added":[true]}, {"added":[true]}, {"added":[false]}])"_json);
  }
  EXPECT_EQ(alone("a/count", {{"key", "x"}})["counts"], 1);
  EXPECT_EQ(alone("b/count", {{"key", "x"}})["counts"], 2);
}

TEST_F(ManyRoutes, ALoopThatHasNotHeardOfARebuildOrADropActsOnIt) {
  create("f");
  const auto add_through_each = [&](int first, const Fields& more = Fields::object()) {
    for (HttpClient& client : clients) {
      http = &client;
      Fields request{{"filter", "f"}, {"key", first++}};
      request.update(more);
      EXPECT_EQ(many("add", Fields::array({request})), R"([{"added":true}])"_json) << request;
    }
  };
  add_through_each(0);
  const std::string id = alone("f/rebuilds", Fields::object())["id"];
  add_through_each(4);
  ASSERT_EQ(alone("f/rebuilds/" + id + "/commit", {{"allow_shrink", true}})["count"], 4);
  for (HttpClient& client : clients) {
    http = &client;
    EXPECT_EQ(many("check", R"([{"filter":"f","keys":[3,4,5,6,7]}])"_json),
              R"([{"present":[false,true,true,true,true]}])"_json);
  }
  ASSERT_EQ(http->del("/v1/filters/f").status, 204);
  add_through_each(4, R"({"create":{"ttl_seconds":99}})"_json);
}

}  // namespace
}  // namespace bloomery::test
