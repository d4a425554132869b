// Every route and command against every right. The table is written apart from the server's own two, and
// must have a row for each of theirs.

#include <boost/algorithm/string.hpp>
#include <set>

#include "router/http/front.hpp"
#include "router/resp/commands.hpp"
#include "tests/system/tokens/shared_server.hpp"

namespace bloomery::test {
namespace {

struct Row {
  std::string rights;  // that allow it, beside admin; or `open`
  Args requests;       // `@` stands for a name
};

const std::vector<Row> table{
    {"open",
     {"GET /healthz", "GET /readyz", "GET /", "GET /console/@", "GET /openapi.json", "hello", "auth x",
      "quit"}},
    {"check write export metrics",
     {"GET /v1/token", "client id", "select 0", "multi", "exec", "discard", "ping", "echo x", "info",
      "command count"}},
    {"check",
     {"POST /v1/filters/@/check",
      "GET /v1/filters/@/check",
      "POST /v1/check",
      "POST /v1/filters/@/count",
      "GET /v1/filters/@/count",
      "GET /v1/filters/@",
      "GET /v1/filters/@/partitions",
      "GET /v1/filters",
      "GET /v1/usage",
      "bf.exists @ k",
      "bf.mexists @ k",
      "bf.card @",
      "bf.info @",
      "bf.debug @",
      "cf.exists @ k",
      "cf.mexists @ k",
      "cf.count @ k",
      "cf.info @",
      "cf.debug @",
      "cf.compact @",
      "exists shop:a @",
      "type @",
      "scan 0",
      "dbsize",
      "keys *",
      "memory usage @",
      "ttl @",
      "pttl @",
      "expiretime @",
      "pexpiretime @"}},
    {"check write", {"GET /v1/templates", "GET /v1/templates/@", "GET /v1/plan", "GET /v1/plan/forecast"}},
    {"write",
     {"POST /v1/filters/@/add",
      "POST /v1/add",
      "POST /v1/filters/@/claim",
      "POST /v1/filters/@/release",
      "POST /v1/filters/@/remove",
      "PUT /v1/filters/@",
      "PATCH /v1/filters/@",
      "DELETE /v1/filters/@",
      "PUT /v1/filters/@/expiry",
      "DELETE /v1/filters/@/expiry",
      "POST /v1/filters/@/replace",
      "POST /v1/filters/@/merge",
      "POST /v1/filters/@/rebuilds",
      "POST /v1/filters/@/rebuilds/0000000000000001/add",
      "POST /v1/filters/@/rebuilds/0000000000000001/commit",
      "DELETE /v1/filters/@/rebuilds/0000000000000001",
      "PUT /v1/filters/@/import",
      "DELETE /v1/filters?prefix=@",
      "PUT /v1/templates/@",
      "DELETE /v1/templates/@",
      "POST /v1/import",
      "bf.add @ k",
      "bf.madd @ k",
      "bf.insert @ items k",
      "bf.reserve @ 0.01 10",
      "bf.loadchunk @ 1 x",
      "cf.add @ k",
      "cf.addnx @ k",
      "cf.insert @ items k",
      "cf.insertnx @ items k",
      "cf.del @ k",
      "cf.reserve @ 10",
      "del shop:a @",
      "unlink shop:a @",
      "rename shop:a @",
      "rename @ shop:a",
      "renamenx shop:a @",
      "renamenx @ shop:a",
      "expire @ 99",
      "pexpire @ 99",
      "expireat @ 99",
      "pexpireat @ 99",
      "persist @"}},
    {"export", {"GET /v1/filters/@/export", "GET /v1/export", "bf.scandump @ 0"}},
    {"metrics", {"GET /metrics", "GET /v1/cluster", "GET /v1/cluster/moves"}},
    {"",
     {"GET /v1/tokens", "PUT /v1/tokens/@", "PATCH /v1/tokens/@", "DELETE /v1/tokens/@",
      "POST /v1/cluster/nodes/@/drain", "POST /v1/cluster/nodes/@/undrain", "DELETE /v1/cluster/nodes/@",
      "POST /v1/cluster/verify?count=1", "POST /v1/cluster/recover", "flushdb", "flushall"}},
};

bool is_http(const std::string& request) { return request.find(" /") != request.npos; }

TEST(RightsTable, HasEveryRouteAndCommand) {
  std::set<const void*> covered;
  for (const Row& row : table) {
    for (const std::string& request : row.requests) {
      const Args words = split(request);
      if (is_http(request)) covered.insert(api::find_route(words[0], http::split_target(words[1]).path));
      if (!is_http(request)) covered.insert(resp::find_command(words[0]));
    }
  }
  EXPECT_FALSE(covered.contains(nullptr));
  for (const api::Route& route : api::routes())
    EXPECT_TRUE(covered.contains(&route)) << route.method << route.path;
  for (const resp::Command& command : resp::commands())
    EXPECT_TRUE(covered.contains(&command)) << command.name;
}

class TokenRights : public SharedServer {
 protected:
  std::string verdict(const std::string& token, const std::string& request, const std::string& name) {
    const Args words = split(boost::replace_all_copy(request, "@", name));
    if (is_http(request)) {
      HttpReply reply = http(token).request(words[0], words[1]);
      EXPECT_EQ(reply.headers["www-authenticate"], reply.status == 401 ? "Bearer" : "");
      EXPECT_THAT(reply.status, testing::AnyOf(200, 201, 204, 400, 401, 403, 404, 409))
          << request << reply.body;
      return reply.status == 401 ? "unknown" : reply.status == 403 ? "forbidden" : "served";
    }
    RespClient client = server_.client();
    client.call({"AUTH", token});
    const std::string reply = client.call(words);
    if (reply.starts_with("-NOAUTH Auth")) return "unknown";
    return reply.starts_with("-NOPERM") ? "forbidden" : "served";
  }

  void expect_rights(const std::string& token, const Args& rights, bool only_shop) {
    for (const Row& row : table) {
      const auto allows = [&](const std::string& right) {
        return right == "admin" || row.rights.find(right) != row.rights.npos;
      };
      const bool is_open = row.rights == "open";
      const char* const refusal = rights.empty() ? "unknown" : "forbidden";
      const char* const wanted = is_open || std::ranges::any_of(rights, allows) ? "served" : refusal;
      for (const std::string& request : row.requests) {
        EXPECT_EQ(verdict(token, request, "shop:b"), wanted)
            << request << " by " << testing::PrintToString(rights);
        if (!only_shop || is_open || request.find('@') == request.npos) continue;
        for (const char* other : {"bank:exists", "shop"})
          EXPECT_EQ(verdict(token, request, other), "forbidden") << request << " for " << other;
      }
    }
  }

  Args listed(const std::string& token, const std::string& query) {
    Args names;
    for (std::string after;;) {
      const Json page = Json::parse(http(token).get("/v1/filters?after=" + after + query).body);
      for (const Json& filter : page.at("filters")) names.push_back(filter.at("name"));
      if (page.at("next").is_null()) return names;
      after = page.at("next");
    }
  }
};

TEST_F(TokenRights, EachAllowsJustItsOwnRequestsAndNames) {
  ASSERT_EQ(http().put("/v1/filters/bank:exists", "").status, 201);
  for (const std::string right : {"check", "write", "export", "metrics"})
    expect_rights(token(right, R"({"prefixes":["shop:"],"can":[")" + right + R"("]})"), {right}, true);
  EXPECT_EQ(http().get("/v1/filters/bank:exists").status, 200);

  std::string forged = token("admin", R"({"can":["admin"]})");
  expect_rights(forged, {"admin"}, false);
  forged.back() = forged.back() == '0' ? '1' : '0';
  expect_rights(forged, {}, false);
  expect_rights("", {}, false);
  expect_rights(admin_token, {"admin"}, false);
  expect_rights(reader_token, {"check", "export", "metrics"}, false);
  EXPECT_EQ(server_.serve.client().get("/no/such/route").status, 401);
}

TEST_F(TokenRights, ANameInABodyMustBeTheTokensToo) {
  HttpClient shop = http(token("shop", R"({"can":["check","write","export"],"prefixes":["shop:"]})"));
  ASSERT_EQ(http().put("/v1/filters/bank:a", "").status, 201);
  ASSERT_EQ(shop.put("/v1/filters/shop:a", "").status, 201);
  const std::string rebuild = Json::parse(shop.post("/v1/filters/shop:r/rebuilds", "").body).at("id");
  const std::vector<std::array<std::string, 3>> requests{
      {"PUT", "/v1/filters/shop:b", R"({"like":"@"})"},
      {"PUT", "/v1/templates/shop:", R"({"like":"@"})"},
      {"POST", "/v1/filters/shop:a/add", R"({"keys":["k"],"create":{"like":"@"}})"},
      {"POST", "/v1/filters/shop:b/claim", R"({"keys":["k"],"create":{"like":"@"}})"},
      {"POST", "/v1/filters/shop:a/rebuilds", R"({"like":"@"})"},
      {"POST", "/v1/filters/shop:a/merge", R"({"from":"@"})"},
      {"POST", "/v1/filters/shop:a/replace", R"({"from":"@"})"},
      {"POST", "/v1/filters/shop:r/rebuilds/" + rebuild + "/commit", R"({"keep_as":"@"})"},
      {"POST", "/v1/check", R"({"requests":[{"filter":"@","keys":["k"]}]})"},
      {"POST", "/v1/add", R"({"requests":[{"filter":"@","keys":["k"],"create":{}}]})"},
      {"POST", "/v1/add", R"({"requests":[{"filter":"shop:a","keys":["k"],"create":{"like":"@"}}]})"},
      {"POST", "/v1/import?overwrite=true", "{\"name\":\"@\",\"bytes\":1}\nx"}};
  for (const auto& [method, target, body] : requests) {
    for (const char* name : {"bank:a", "bank:missing"}) {
      EXPECT_THAT(shop.request(method, target, boost::replace_all_copy(body, "@", name)).body,
                  testing::HasSubstr(R"("code":"forbidden")"))
          << target << body;
    }
  }
  EXPECT_THAT(listed(admin_token, ""), testing::ElementsAre("bank:a", "shop:a", "shop:r"));
  EXPECT_EQ(Json::parse(http().get("/v1/filters/bank:a").body).at("count"), 0);
}

TEST_F(TokenRights, ListsShowOnlyWhatTheTokenSees) {
  const std::string own =
      token("own", R"({"can":["check","export","metrics"],"prefixes":["d:","b:","b:1","bb"]})");
  const Args visible{"b:1", "b:2", "d:1", "d:2"};
  for (const std::string name : {"a:1", "b:1", "b:2", "b", "c:1", "d:1", "d:2", "e:1"})
    ASSERT_EQ(http().put("/v1/filters/" + name, R"({"capacity":10})").status, 201);
  for (const char* prefix : {"b:", "c:"})
    ASSERT_EQ(http().put(std::string{"/v1/templates/"} + prefix, "").status, 201);

  for (int limit = 1; limit <= 5; ++limit) EXPECT_EQ(listed(own, "&limit=" + std::to_string(limit)), visible);
  EXPECT_THAT(listed(own, "&sort=count"), testing::UnorderedElementsAreArray(visible));
  EXPECT_THAT(listed(own, "&prefix=b"), testing::ElementsAre("b:1", "b:2"));
  EXPECT_THAT(listed(own, "&prefix=d:2"), testing::ElementsAre("d:2"));
  EXPECT_THAT(listed(own, "&prefix=c"), testing::IsEmpty());
  EXPECT_EQ(Json::parse(http(own).get("/v1/usage").body).at("filters"), 4);
  EXPECT_EQ(Json::parse(http(own).get("/v1/usage?prefix=c").body).at("filters"), 0);
  EXPECT_EQ(http(own).get("/v1/templates").body, R"({"templates":[{"prefix":"b:"}]})");
  const auto only = [](const char* shown, const char* hidden) {
    return testing::AllOf(testing::HasSubstr(shown), testing::Not(testing::HasSubstr(hidden)));
  };
  EXPECT_THAT(http(own).get("/v1/export").body, only(R"("name":"d:2")", R"("name":"c:1")"));
  ASSERT_TRUE(wait_until([&] { return boost::contains(http().get("/metrics").body, R"(template="c:")"); }));
  EXPECT_THAT(http(own).get("/metrics").body, only(R"(template="b:")", R"(template="c:")"));

  // So that some of SCAN's pages have no name of the token's.
  for (int first = 0; first < 3000; first += 250) {
    Json many;
    for (int name = first; name < first + 250; ++name)
      many["requests"].push_back(
          {{"filter", "c:" + std::to_string(name)}, {"keys", {"k"}}, {"create", {{"capacity", 10}}}});
    ASSERT_TRUE(
        wait_until([&] { return !boost::contains(http().post("/v1/add", many.dump()).body, "error"); }));
  }
  RespClient client = resp(own);
  EXPECT_THAT(client.names(), testing::UnorderedElementsAreArray(visible));
  EXPECT_EQ(client("KEYS *"), encoded(visible));
  EXPECT_EQ(client("DBSIZE"), ":4\r\n");
}

}  // namespace
}  // namespace bloomery::test
