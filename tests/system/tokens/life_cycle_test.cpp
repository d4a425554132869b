#include <thread>

#include "tests/cli/shell.hpp"
#include "tests/system/tokens/shared_server.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using TokenLife = SharedServer;

TEST_F(TokenLife, BadSettingsAreNamedAndMakeNothing) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "can must be a list"},
      {R"({"can":"check"})", "can must be a list"},
      {R"({"can":["read"]})", "the rights are check, write"},
      {R"({"can":["check"],"prefix":"a"})", "unknown field 'prefix'"},
      {R"({"can":["check"],"prefixes":[]})", "leave it out"},
      {R"({"can":["check"],"prefixes":[""]})", "would fit every filter"},
      {R"({"can":["check"],"max_bytes":-1})", "max_bytes is -1"},
      {R"({"can":["check"],"max_bytes":"1GB"})", "max_bytes is"},
      {R"({"can":["admin"],"prefixes":["a"]})", "would limit nothing"},
      {Json{{"can", {"check"}}, {"prefixes", Args(65, "a")}}.dump(), "may have 64 prefixes"}};
  for (const auto& [settings, cause] : cases)
    EXPECT_THAT(http().put("/v1/tokens/t", settings).body, HasSubstr(cause));
  EXPECT_EQ(http().get("/v1/tokens").body, R"({"tokens":[]})");
  EXPECT_THAT(Serve{}.client().put("/v1/tokens/t", R"({"can":["check"]})").body,
              HasSubstr("start it with --token"));
}

TEST_F(TokenLife, ItIsKeptHashedAndAReadOnlyServerStaysSo) {
  const std::string secret = token("app", R"({"can":["Check","WRITE"]})");
  EXPECT_THAT(http().put("/v1/tokens/app", R"({"can":["admin"]})").body, HasSubstr("token_exists"));
  EXPECT_EQ(http(secret).put("/v1/filters/f", "").status, 201);
  const std::string random_part = secret.substr(secret.size() - 32);
  EXPECT_THAT(http().get("/v1/tokens").body + server_.serve.process().err(),
              testing::Not(HasSubstr(random_part)));
  server_.serve.kill();
  EXPECT_EQ(Process({"grep", "-rqa", random_part, server_.serve.data()}).wait(), 1);

  server_.serve.extra_args = {"--read-token", reader_token};
  server_.serve.restart();
  EXPECT_EQ(http(secret).get("/v1/filters/f").status, 200);
  EXPECT_EQ(http(secret).del("/v1/filters/f").status, 403);
}

TEST_F(TokenLife, TheCommandsMakeChangeListAndRevokeOne) {
  const Shell shell{server_.serve.url()};
  const std::string as_admin = "export BLOOMERY_TOKEN=" + admin_token + "; ";
  shell.run(as_admin +
            "bloomery token create shop --can check,Write --prefix shop/ --prefix s: --max-bytes 1MiB >shop");
  EXPECT_EQ(shell.run("bloomery add shop/a ann --create --token-file shop"), "added\tann\n");
  shell.expect_failure("bloomery create bank --token-file shop", 1,
                       R"(its names start with "s:" or "shop/")");
  shell.expect_failure("bloomery token list --token-file shop", 1, "needs the right admin");
  EXPECT_THAT(shell.run(as_admin + "bloomery token list"),
              testing::ContainsRegex(R"(shop +check,write +[0-9.]+ KiB +1[.0]* MiB +\["shop/","s:"\])"));
  EXPECT_THAT(shell.run(as_admin + "bloomery token change shop --max-bytes none --json"),
              HasSubstr(R"("can":["check","write"],"prefixes":["shop/","s:"],"max_bytes":null)"));
  shell.run(as_admin + "bloomery token revoke shop");
  shell.expect_failure(as_admin + "bloomery token revoke shop", 1, "there is no token");
}

// The pauses are the promise: a request that begins 2 s after the revocation is refused, however late.
TEST(TokenInACluster, EveryRouterKnowsItAtOnceAndRefusesItTwoSecondsAfterItsRevocation) {
  const FreePort resp_port;
  Cluster cluster{{.shards = 4, .router_args = {"--token", admin_token}, .token = admin_token}};
  ClusterRouter& other = cluster.add_router(with_resp(resp_port, {"--request-timeout=3s"}));
  cluster.wait_until_healthy();
  const auto served = [&](const std::string& secret) {
    // Under load, a shard may miss so short a timeout.
    int status = 0;
    EXPECT_TRUE(
        wait_until([&] { return (status = client_with(other, secret).get("/v1/token").status) != 503; }));
    return status == 200;
  };
  const std::string kept = make_token(cluster.router(), "kept", R"({"can":["check","metrics"]})");
  EXPECT_TRUE(served(kept));
  const std::string revoked = make_token(cluster.router(), "revoked", R"({"can":["check"]})");
  EXPECT_TRUE(served(revoked));
  RespClient open{resp_port.number()};
  ASSERT_TRUE(
      wait_until([&] { return open.call({"HELLO", "3", "AUTH", "default", revoked}).starts_with("%"); }));

  cluster.leader_of(0).kill();
  EXPECT_TRUE(served(kept));
  HttpClient admin = client_with(cluster.router(), admin_token);
  ASSERT_TRUE(wait_until(
      [&] { return admin.request("PATCH", "/v1/tokens/kept", R"({"can":["check"]})").status == 200; }));
  // These have begun, and must not get past the revocation by that.
  const std::string late = make_token(cluster.router(), "late", R"({"can":["admin"]})");
  const auto begin = [&](TcpClient& client, const char* line) {
    const auto head = fmt::format(
        "{} HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: 17\r\nExpect: 100-continue\r\n\r\n", line,
        late);
    return client.send(head) && client.receive().value_or("").starts_with("HTTP/1.1 100");
  };
  TcpClient slow{cluster.router().port()};
  TcpClient stream{cluster.router().port()};
  ASSERT_TRUE(begin(slow, "PUT /v1/tokens/more") && begin(stream, "POST /v1/import"));
  ASSERT_TRUE(wait_until([&] { return open("MULTI") == "+OK\r\n"; }));
  ASSERT_EQ(admin.del("/v1/tokens/late").status, 204);
  ASSERT_EQ(admin.del("/v1/tokens/revoked").status, 204);
  EXPECT_EQ(admin.request("PATCH", "/v1/tokens/revoked", R"({"can":["check"]})").status, 404);
  std::this_thread::sleep_for(2s);
  for (TcpClient* client : {&slow, &stream}) {
    ASSERT_TRUE(client->send(R"({"can":["admin"]})"));
    EXPECT_THAT(client->receive().value_or(""), testing::StartsWith("HTTP/1.1 401"));
  }
  EXPECT_THAT(open("EXEC"), testing::StartsWith("-"));
  std::string reply;
  EXPECT_TRUE(wait_until([&] { return !(reply = open("PING")).starts_with("-TRYAGAIN"); }));
  EXPECT_THAT(reply, testing::StartsWith("-NOAUTH"));
  EXPECT_EQ(open("AUTH " + admin_token), "+OK\r\n");
  EXPECT_FALSE(served(revoked));
  EXPECT_THAT(client_with(other, kept).get("/v1/cluster").status, testing::AnyOf(403, 503));

  // A router that cannot read the tokens cannot tell that one is still good.
  for (ClusterNode& node : cluster.nodes()) node.kill();
  std::this_thread::sleep_for(2s);
  EXPECT_THAT(client_with(other, kept).get("/v1/token").body, HasSubstr("the tokens cannot be read"));
  EXPECT_EQ(client_with(other, admin_token).get("/v1/cluster").status, 200);
}

}  // namespace
}  // namespace bloomery::test
