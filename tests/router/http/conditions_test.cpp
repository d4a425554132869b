// Conditional requests, caching, and creates that meet a filter, against a real server.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "router/http/front.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

const std::string other_tag = R"("0000000000000001")";

class Conditional : public testing::Test {
 protected:
  HttpReply send(std::string_view method, std::string_view rest, std::string_view body = "",
                 const Headers& headers = {}) {
    return client.request(method, fmt::format("/v1/filters/{}", rest), body, headers);
  }
  std::string tag_of(std::string_view rest) { return send("GET", rest).headers["etag"]; }

  // `f` expires and has a key, and `g` can be merged into it. Gives the tag of `f`.
  std::string make_filters() {
    send("DELETE", "f");
    send("DELETE", "g");
    EXPECT_EQ(send("PUT", "f", settings_).status, 201);
    EXPECT_EQ(send("PUT", "g", R"({"like":"f"})").status, 201);
    EXPECT_EQ(send("POST", "f/add", R"({"key":"a"})").status, 200);
    EXPECT_EQ(send("POST", "g/add", R"({"key":"b"})").status, 200);
    file_ = send("GET", "g/export").body;
    return tag_of("f");
  }

  void begin_rebuild() { rebuild = nlohmann::json::parse(send("POST", "f/rebuilds").body).at("id"); }

  // A request that the route takes. A new route that needs a body or a query needs a line here.
  HttpReply send(const api::Route& route, const Headers& headers) {
    const std::map<std::string, std::pair<std::string, std::string>> queries_and_bodies{
        {"PUT /v1/filters/{name}", {"", settings_}},
        {"PATCH /v1/filters/{name}", {"", R"({"idle_seconds":5000})"}},
        {"POST /v1/filters/{name}/add", {"", R"({"key":"c"})"}},
        {"POST /v1/filters/{name}/check", {"", R"({"key":"a"})"}},
        {"GET /v1/filters/{name}/check", {"?key=a", ""}},
        {"POST /v1/filters/{name}/count", {"", R"({"key":"a"})"}},
        {"GET /v1/filters/{name}/count", {"?key=a", ""}},
        {"POST /v1/filters/{name}/remove", {"", R"({"key":"a"})"}},
        {"POST /v1/filters/{name}/claim", {"", R"({"key":"c"})"}},
        {"POST /v1/filters/{name}/release", {"?lease=0123456789abcdef", R"({"key":"c"})"}},
        {"PUT /v1/filters/{name}/expiry", {"", R"({"ttl_seconds":5000})"}},
        {"POST /v1/filters/{name}/replace", {"", R"({"from":"g"})"}},
        {"POST /v1/filters/{name}/merge", {"", R"({"from":"g"})"}},
        {"POST /v1/filters/{name}/rebuilds/{id}/add", {"", R"({"key":"c"})"}},
        {"POST /v1/filters/{name}/rebuilds/{id}/commit", {"", R"({"allow_shrink":true})"}},
        {"PUT /v1/filters/{name}/import", {"?overwrite=true", file_}}};
    const auto found = queries_and_bodies.find(fmt::format("{} {}", route.method, route.path));
    const auto [query, body] =
        found == queries_and_bodies.end() ? std::pair{std::string{}, std::string{}} : found->second;
    const std::string path = fmt::format(
        fmt::runtime(route.path), fmt::arg("name", route.path.starts_with("/console") ? "main.js" : "f"),
        fmt::arg("id", rebuild), fmt::arg("prefix", "t"));
    return client.request(route.method, path + query, body, headers);
  }

  Serve serve;
  HttpClient client = serve.client();
  std::string rebuild = "0000000000000001";

 private:
  std::string settings_ = R"({"type":"counting","capacity":100,"partitions":3,"ttl_seconds":1000})";
  std::string file_;
};

TEST_F(Conditional, NoRouteActsOnAFalsePrecondition) {
  const std::string tag = make_filters();
  begin_rebuild();
  ASSERT_EQ(client.put("/v1/templates/t", "").status, 201);
  const auto state = [&] {
    // A check that gets 304 has run, and is counted. A checkpoint may come at any time.
    nlohmann::json both{nlohmann::json::parse(send("GET", "f").body),
                        nlohmann::json::parse(send("GET", "g").body)};
    for (nlohmann::json& filter : both) {
      for (const char* usage : {"checks", "hits", "disk_bytes"}) filter.erase(usage);
    }
    return both.dump() + tag_of("f/export");
  };
  const std::string before = state();
  for (const api::Route& route : api::routes()) {
    SCOPED_TRACE(fmt::format("{} {}", route.method, route.path));
    const bool reads = route.method == "GET";
    EXPECT_EQ(send(route, {{"If-Match", other_tag}}).status, 412);
    EXPECT_EQ(send(route, {{"If-Match", "W/" + tag}}).status, 412);
    EXPECT_EQ(send(route, {{"If-None-Match", "*"}}).status, reads ? 304 : 412);
    EXPECT_EQ(send(route, {{"If-Match", other_tag}, {"If-None-Match", "*"}}).status, 412);
    if (route.of_one_filter() && !reads) {
      EXPECT_EQ(send(route, {{"If-None-Match", other_tag + ", W/" + tag}}).status, 412);
    }
    ASSERT_EQ(state(), before);
  }
}

TEST_F(Conditional, EveryRouteOfAFilterActsOnATrueOne) {
  for (const api::Route& route : api::routes()) {
    if (!route.of_one_filter()) continue;
    SCOPED_TRACE(fmt::format("{} {}", route.method, route.path));
    const auto prepare = [&] {
      std::string tag = make_filters();
      if (route.path.find("{id}") != std::string_view::npos) begin_rebuild();
      return tag;
    };
    EXPECT_EQ(send(route, {{"If-Match", other_tag + " , " + prepare()}}).status / 100, 2);
    prepare();
    EXPECT_EQ(send(route, {{"If-Match", "*"}, {"If-None-Match", other_tag}}).status / 100, 2);
  }
}

TEST_F(Conditional, AFreeNameMatchesNothing) {
  make_filters();
  const std::string file = send("GET", "f/export").body;
  const std::vector<std::array<std::string, 3>> makers{{"PUT", "a", ""},
                                                       {"POST", "b/add", R"({"key":"a","create":{}})"},
                                                       {"PUT", "c/import", file},
                                                       {"POST", "d/replace", R"({"from":"g"})"}};
  for (const auto& [method, rest, body] : makers) {
    EXPECT_EQ(send(method, rest, body, {{"If-Match", "*"}}).status, 412) << rest;
    EXPECT_EQ(send("GET", rest.substr(0, 1)).status, 404) << rest;
    EXPECT_EQ(send(method, rest, body, {{"If-None-Match", "*"}}).status / 100, 2) << rest;
  }
  EXPECT_EQ(send("POST", "z/add", R"({"key":"a"})", {{"If-Match", other_tag}}).status, 404);
}

TEST_F(Conditional, ARepeatGetsItsFirstAnswerThoughItsFilterHasGone) {
  for (const auto* rest : {"f", "f/replace"}) {
    const Headers headers{{"If-Match", make_filters()}, {"Idempotency-Key", "k"}};
    const bool drops = rest == std::string_view{"f"};
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_EQ(send(drops ? "DELETE" : "POST", rest, drops ? "" : R"({"from":"g"})", headers).status / 100,
                2);
    }
  }
}

TEST_F(Conditional, TheSourceCanBePinnedToo) {
  make_filters();
  for (const auto* rest : {"f/merge", "f/replace"}) {
    EXPECT_EQ(send("POST", rest, R"({"from":"g","from_id":"g"})").status, 400);
    EXPECT_EQ(send("POST", rest, R"({"from":"g","from_id":)" + other_tag + "}").status, 412);
    EXPECT_EQ(send("POST", rest, R"({"from":"g","from_id":)" + tag_of("g") + "}").status, 200);
  }
}

TEST_F(Conditional, AnExportsTagChangesWithItsBytesAndOutlastsARestart) {
  const std::string id = make_filters();
  std::vector<std::string> tags{id};
  const std::vector<std::pair<std::string, std::string>> changes{
      {"f/add", R"({"key":"x"})"}, {"f/remove", R"({"key":"a"})"}, {"f/merge", R"({"from":"g"})"}};
  for (const auto& [rest, body] : changes) {
    tags.push_back(tag_of("f/export"));
    const HttpReply same = send("GET", "f/export", "", {{"If-None-Match", tags.back()}});
    EXPECT_EQ(same.status, 304);
    EXPECT_EQ(same.headers.at("etag"), tags.back());
    EXPECT_EQ(send("GET", "f/export", "", {{"If-Match", tags.back()}}).status, 200);

    ASSERT_EQ(send("POST", rest, body).status, 200);
    EXPECT_EQ(send("GET", "f/export", "", {{"If-Match", tags.back()}}).status, 412);
    for (const std::string& old : tags) {
      EXPECT_EQ(send("GET", "f/export", "", {{"If-None-Match", old}}).status, 200) << rest;
    }
  }
  const std::string last = tag_of("f/export");
  serve.restart();
  EXPECT_EQ(serve.client().get("/v1/filters/f/export").headers["etag"], last);
}

TEST_F(Conditional, NoAnswerMayBeKeptOrTakenForUnchangedByItsFiltersId) {
  const std::string tag = make_filters();
  for (const api::Route& route : api::routes()) {
    if (route.method != "GET") continue;
    EXPECT_THAT(send(route, {}).headers["cache-control"],
                route.needs == Rights::none ? testing::StartsWith("no-") : testing::StartsWith("no-store"))
        << route.path;
  }
  EXPECT_EQ(send("GET", "missing/check?key=a").headers["cache-control"], "no-store");
  EXPECT_EQ(send("GET", "f/check?key=a", "", {{"If-None-Match", tag}}).body, R"({"present":true})");
}

TEST_F(Conditional, ACreateInsideAnAddRefusesAWeakerFilter) {
  const std::vector<std::array<std::string, 3>> has_asked_cause{
      {"{}", R"({"error_rate":1e-9})", "error_rate"},
      {"{}", R"({"like":"fine"})", "error_rate"},
      {R"({"type":"rolling","window_seconds":60})", "{}", "type"},
      {R"({"type":"rolling","window_seconds":60})", R"({"type":"rolling","window_seconds":61})", "window"},
      {R"({"grow":false,"capacity":10})", R"({"capacity":11})", "capacity"},
      {R"({"ttl_seconds":1000})", "{}", "expiry"},
      {R"({"idle_seconds":1000})", "{}", ""},
      {R"({"idle_seconds":1000})", R"({"idle_seconds":1001})", ""},
      {"{}", R"({"idle_seconds":1000})", ""},
      {R"({"error_rate":1e-4,"capacity":10})", "{}", ""},
      {R"({"type":"rolling","window_seconds":60})", R"({"type":"rolling","window_seconds":59})", ""},
      {R"({"ttl_seconds":1000})", R"({"ttl_seconds":2000})", ""},
      {"{}", R"({"ttl_seconds":1000})", ""},
      {"{}", R"({"like":"missing"})", ""}};
  ASSERT_EQ(send("PUT", "fine", R"({"error_rate":1e-6})").status, 201);
  for (const auto& [has, asked, cause] : has_asked_cause) {
    SCOPED_TRACE(has + asked);
    ASSERT_EQ(send("PUT", "f", has).status, 201);
    for (const std::string keys : {"[]", R"(["a"])"}) {
      const HttpReply reply = send("POST", "f/add", fmt::format(R"({{"keys":{},"create":{}}})", keys, asked));
      EXPECT_EQ(reply.status, cause.empty() ? 200 : 409);
      EXPECT_THAT(reply.body, HasSubstr(cause));
    }
    EXPECT_EQ(nlohmann::json::parse(send("GET", "f").body)["count"], cause.empty() ? 1 : 0);
    ASSERT_EQ(send("DELETE", "f").status, 204);
  }
}

TEST_F(Conditional, NoCreateTakesAFilterThatHasGotAnExpirySince) {
  const std::string add = R"({"key":"a","create":{}})";
  ASSERT_EQ(send("POST", "f/add", add).status, 200);
  ASSERT_EQ(send("PUT", "f/expiry", R"({"ttl_seconds":1000})").status, 204);
  EXPECT_EQ(send("POST", "f/add", add).status, 409);
  EXPECT_THAT(send("PUT", "f").body, HasSubstr("an expiry that was not asked for"));
  EXPECT_EQ(send("PUT", "f", R"({"ttl_seconds":5})").status, 200);
}

TEST_F(Conditional, AnExpiryThatHasPassedIsRefused) {
  make_filters();
  const std::string before = send("GET", "f").body;
  const HttpReply reply = send("PUT", "f/expiry", R"({"expires_at":"2001-01-01T00:00:00Z"})");
  EXPECT_EQ(reply.status, 400);
  EXPECT_THAT(reply.body, HasSubstr("has passed"));
  EXPECT_EQ(send("GET", "f").body, before);
}

}  // namespace
}  // namespace bloomery::test
