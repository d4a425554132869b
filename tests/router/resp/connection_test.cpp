#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "common/base/limits.hpp"
#include "tests/router/resp/resp_client.hpp"
#include "tests/support/certificates.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::Optional;
using testing::StartsWith;

std::optional<std::string> last_words(const RespServe& server, const std::string& bytes) {
  RespClient client = server.client();
  client.send(bytes);
  return client.receive_until_closed();
}

TEST(RespConnection, ACommandMayBeSplitAtAnyByte) {
  const RespServe server{{"--threads=1"}};
  RespClient client = server.client();
  RespClient other = server.client();
  for (const char byte :
       encoded({"BF.MADD", "f", "", "0123456789"}) + "\r\n*0\r\nbf.exists 'f' \"0123456789\"\n") {
    client.send({&byte, 1});
    ASSERT_EQ(other("PING"), "+PONG\r\n");  // the loop has had its turn
  }
  EXPECT_EQ(client.replies(2), "*2\r\n:1\r\n:1\r\n:1\r\n");
}

TEST(RespConnection, WhatIsNoCommandEndsTheConnectionAndRunsNothing) {
  const RespServe server;
  const std::string add = "\r\nBF.ADD f a\r\n" + encoded({"BF.ADD", "f", "a"});
  for (const std::string& start :
       Args{"*2000000000\r\n", "*1\r\n$2000000000\r\n", "*1\r\n$99999999999999999999999", "*1\r\n$-1\r\n",
            "*x", "*1\r\n:1\r\n", "*1\r\n$1\r\nab\r\n", "\x16\x03\x01", "PING \"a", R"(BF.ADD f "a\n")",
            std::string(limits::mib, 'a'), "POST / HTTP/1.1\r\nHost: localhost\r\n",
            "GET /?BF.ADD HTTP/1.0\r\n", "DEL / HTTP/1.1\r\n"}) {
    const auto said = last_words(server, "PING\r\n" + start + add);
    ASSERT_THAT(said, Optional(StartsWith("+PONG\r\n-ERR Protocol error: "))) << start.substr(0, 40);
    EXPECT_EQ(std::ranges::count(*said, '\n'), 2);
  }
  EXPECT_EQ(last_words(server, "QUIT" + add), "+OK\r\n");
  EXPECT_EQ(server.client()("DBSIZE"), ":0\r\n");
}

TEST(RespConnection, MemoryFollowsTheBytesThatArriveAndIsGivenBack) {
  const RespServe server;
  const auto buffered = [&] { return metric(server.serve, "http_buffered_bytes"); };
  RespClient liar = server.client();
  ASSERT_TRUE(liar.send("PING\r\n*1000000\r\n$60000000\r\nab"));
  ASSERT_EQ(liar.reply(), "+PONG\r\n");
  EXPECT_EQ(buffered(), 0);

  RespClient client = server.client();
  const std::string items = repeated("$1\r\na\r\n", limits::request_keys);
  client.send("*1000002\r\n$10\r\nBF.MEXISTS\r\n$1\r\nf\r\n" + items);
  EXPECT_EQ(client.reply().size(), 10 + 4 * limits::request_keys);
  client.send("*1000003\r\n$10\r\nBF.MEXISTS\r\n$1\r\nf\r\n$0\r\n\r\n" + items);
  EXPECT_THAT(client.reply(), HasSubstr("1000000 at most"));

  const Args megabyte{"ECHO", std::string(limits::mib, 'x')};
  ASSERT_EQ(client("MULTI"), "+OK\r\n");
  for (int queued = 0; queued < 63; ++queued) ASSERT_EQ(client.call(megabyte), "+QUEUED\r\n");
  EXPECT_GT(buffered(), 60 * limits::mib);
  EXPECT_THAT(client.call(megabyte), HasSubstr("a transaction may have"));
  EXPECT_THAT(client("EXEC"), StartsWith("-EXECABORT"));
  EXPECT_TRUE(wait_until([&] { return buffered() == 0; }));
  EXPECT_EQ(client("PING"), "+PONG\r\n");
}

TEST(RespConnection, APipelineMayOutgrowTheKernelsBuffersButNotTheLimit) {
  const RespServe server;
  const std::string text(50'000, 'x');
  const std::string echo = encoded({"ECHO", text});
  RespClient client = server.client();
  ASSERT_TRUE(client.send(repeated(echo, 600)));
  for (int reply = 0; reply < 600; ++reply) ASSERT_TRUE(client.reply() == "$50000\r\n" + text + "\r\n");

  {
    RespClient deaf{server.port.number(), 1s};
    std::size_t sent = 0;
    while (sent < 400 * limits::mib && deaf.send(echo)) sent += echo.size();
    EXPECT_LT(sent, 200 * limits::mib);
    EXPECT_EQ(client("PING"), "+PONG\r\n");
  }
  EXPECT_TRUE(wait_until([&] { return metric(server.serve, "http_buffered_bytes") == 0; }));
}

TEST(RespConnection, AStopClosesIdleClientsAndKeepsWhatWasAcknowledged) {
  RespServe server;
  RespClient idle = server.client();
  RespClient halfway = server.client();
  ASSERT_EQ(idle("BF.ADD f a"), ":1\r\n");
  halfway.send("*3\r\n$6\r\nBF.ADD");
  EXPECT_EQ(server.serve.terminate(), 0);
  EXPECT_EQ(idle.receive_until_closed(), "");
  server.serve.restart();
  EXPECT_EQ(server.client()("BF.EXISTS f a"), ":1\r\n");
}

TEST(RespAccess, EachTokenAllowsWhatItDoesOverHttp) {
  const RespServe server{{"--token=full", "--read-token=read"}};
  const std::set<std::string> changing{"bf.add",   "bf.madd",   "bf.insert", "bf.reserve",   "del",
                                       "unlink",   "rename",    "renamenx",  "expire",       "pexpire",
                                       "expireat", "pexpireat", "persist",   "bf.loadchunk", "cf.reserve",
                                       "cf.add",   "cf.addnx",  "cf.insert", "cf.insertnx",  "cf.del",
                                       "flushdb",  "flushall"};
  RespClient owner = server.client();
  ASSERT_THAT(owner("HELLO 2 AUTH default full"), StartsWith("*14\r\n"));
  const Args listed = split(owner("COMMAND LIST"));
  ASSERT_GT(listed.size(), 2 * changing.size());
  for (std::size_t line = 2; line < listed.size(); line += 2) {
    const std::string& name = listed[line];
    Args command(std::abs(std::stoi(split(owner("COMMAND INFO " + name)).at(4).substr(1))), "f");
    command.front() = name;
    RespClient reader = server.client();
    ASSERT_EQ(reader("AUTH read"), "+OK\r\n");
    EXPECT_EQ(reader.call(command).starts_with("-NOPERM"), changing.contains(name)) << name;
    if (name == "auth" || name == "quit") continue;
    EXPECT_THAT(server.client().call(command), StartsWith("-NOAUTH")) << name;
  }

  RespClient stranger = server.client();
  EXPECT_THAT(stranger("AUTH ful"), StartsWith("-WRONGPASS"));
  EXPECT_THAT(stranger.call({"HELLO", "3", "AUTH", "full", ""}), StartsWith("-WRONGPASS"));
  EXPECT_THAT(stranger("BF.ADD f a"), StartsWith("-NOAUTH"));
  EXPECT_THAT(last_words(server, "*1\r\n$9000000\r\n" + std::string(100'000, 'x')),
              Optional(StartsWith("-NOAUTH")));
  EXPECT_EQ(owner("DBSIZE"), ":0\r\n");
}

TEST(RespAccess, APortBeyondLoopbackNeedsAToken) {
  // Its HTTP port is taken, so it would open no other even if the rule were broken.
  const Serve other;
  const Process serve{{bloomery_binary, "serve", "--listen", other.address(), "--resp-listen=0.0.0.0:0"}};
  EXPECT_EQ(serve.wait(), 2);
  EXPECT_THAT(serve.err(), HasSubstr("--resp-listen 0.0.0.0:0 is open to other machines"));
}

TEST(RespAccess, TlsCoversThePort) {
  const RespServe server{authority().server_args()};
  RespClient client{server.port.number(), patience, authority().client()};
  const std::string text(50'000, 'x');
  ASSERT_TRUE(client.send(repeated(encoded({"ECHO", text}), 300) + "BF.ADD f a\r\n"));
  for (int reply = 0; reply < 300; ++reply) ASSERT_TRUE(client.reply() == "$50000\r\n" + text + "\r\n");
  EXPECT_EQ(client.reply(), ":1\r\n");
  EXPECT_THAT(last_words(server, encoded({"PING"})), Optional(HasSubstr("this port speaks TLS")));
}

}  // namespace
}  // namespace bloomery::test
