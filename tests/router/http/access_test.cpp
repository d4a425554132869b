#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>

#include "router/http/front.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

const Args with_tokens{"--token", "full-token-0123456789", "--read-token", "read-token-0123456789"};

HttpReply send(HttpClient& client, const api::Route& route, const Headers& headers) {
  const std::string path = std::regex_replace(std::string{route.path}, std::regex{R"(\{\w+\})"}, "x");
  return client.request(route.method, path, "", headers);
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
