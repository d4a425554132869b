#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "router/http/front.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

const Args with_tokens{"--token", "full-token-0123456789", "--read-token", "read-token-0123456789"};

Headers bearer(const std::string& token) { return {{"Authorization", "Bearer " + token}}; }

HttpReply send(HttpClient& client, const api::Route& route, const Headers& headers) {
  const std::string path = std::regex_replace(std::string{route.path}, std::regex{R"(\{\w+\})"}, "x");
  return client.request(route.method, path, "", headers);
}

// Told apart from the table's own column, so that a wrong entry there fails.
Access expected_access(const api::Route& route) {
  const std::set<std::string_view> open{"/healthz", "/readyz", "/", "/console/{name}", "/openapi.json"};
  if (open.contains(route.path)) return Access::open;
  return route.method == "GET" || route.path.ends_with("/check") || route.path.ends_with("/count")
             ? Access::read
             : Access::write;
}

TEST(HttpAccess, EveryRouteServesOnlyTheRolesThatItShould) {
  const Serve serve{with_tokens};
  HttpClient client{serve.port()};
  const std::vector<std::pair<Headers, Access>> roles{{{}, Access::open},
                                                      {bearer("wrong"), Access::open},
                                                      {bearer(with_tokens[3]), Access::read},
                                                      {bearer(with_tokens[1]), Access::write}};
  for (const api::Route& route : api::routes()) {
    for (const auto& [headers, granted] : roles) {
      SCOPED_TRACE(fmt::format("{} {} as {}", route.method, route.path, static_cast<int>(granted)));
      HttpReply reply = send(client, route, headers);
      if (granted >= expected_access(route)) {
        EXPECT_THAT(reply.status, testing::AnyOf(200, 201, 204, 400, 404, 409)) << reply.body;
      } else {
        EXPECT_EQ(reply.status, granted == Access::open ? 401 : 403);
        EXPECT_EQ(reply.headers["www-authenticate"], granted == Access::open ? "Bearer" : "");
      }
    }
  }
  EXPECT_EQ(client.get("/no/such/route").status, 401);
  EXPECT_THAT(serve.process().err(), testing::Not(testing::HasSubstr("0123456789")));
}

TEST(HttpAccess, NoRouteServesAnotherOriginOrARepointedName) {
  const Serve serve;
  HttpClient client = serve.client();
  for (const api::Route& route : api::routes()) {
    EXPECT_EQ(send(client, route, {{"Origin", "https://other.example"}}).status, 403) << route.path;
    TcpClient repointed{serve.port()};
    ASSERT_TRUE(repointed.send(
        fmt::format("{} {} HTTP/1.1\r\nHost: other.example\r\n\r\n", route.method, route.path)));
    EXPECT_THAT(repointed.receive().value(), testing::StartsWith("HTTP/1.1 403")) << route.path;
  }
  EXPECT_EQ(client.request("PUT", "/v1/filters/f", "", {{"Origin", serve.url()}}).status, 201);
}

TEST(HttpAccess, AClientWithoutATokenCannotMakeTheServerHoldABody) {
  const Serve serve{with_tokens};
  for (const api::Route& route : api::routes()) {
    TcpClient client{serve.port()};
    ASSERT_TRUE(
        client.send(fmt::format("{} {} HTTP/1.1\r\nContent-Length: 60000000\r\nExpect: 100-continue\r\n\r\n",
                                route.method, route.path)));
    EXPECT_THAT(client.receive().value(), testing::StartsWith("HTTP/1.1 40")) << route.path;
  }
}

}  // namespace
}  // namespace bloomery::test
