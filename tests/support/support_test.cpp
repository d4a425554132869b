#include <gtest/gtest.h>

#include <csignal>
#include <optional>
#include <thread>

#include "tests/support/etcd.hpp"

namespace bloomery::test {
namespace {

TEST(Support, AProcessReportsItsOutputAndExitCode) {
  const Process shell{{"sh", "-c", "echo $WORD; echo oops >&2; exit 3"}, {"WORD=hello"}};
  EXPECT_EQ(shell.wait(), 3);
  EXPECT_EQ(shell.out(), "hello\n");
  EXPECT_EQ(shell.err(), "oops\n");
}

TEST(Support, AProcessOutlivesTheThreadThatStartedIt) {
  std::optional<Process> sleeper;
  std::thread{[&] { sleeper.emplace(Args{"sleep", "600"}); }}.join();
  sleeper->signal(SIGTERM);
  EXPECT_EQ(sleeper->wait(), 128 + SIGTERM);
}

TEST(Support, EtcdKeepsItsDataOverARestartButNotOverAWipe) {
  Etcd etcd;
  HttpClient http = etcd.client();
  const auto has_key = [&] {
    return http.post("/v3/kv/range", R"({"key":"YQ=="})").body.find("kvs") != std::string::npos;
  };
  ASSERT_EQ(http.post("/v3/kv/put", R"({"key":"YQ==","value":"Yg=="})").status, 200);

  etcd.freeze();
  EXPECT_EQ(etcd.client(50ms).get("/health").body, "timed out");
  etcd.thaw();
  EXPECT_TRUE(has_key());

  etcd.restart();
  EXPECT_TRUE(has_key());

  etcd.wipe();
  EXPECT_EQ(http.get("/health").body, "cannot connect");
  etcd.restart();
  EXPECT_FALSE(has_key());
}

}  // namespace
}  // namespace bloomery::test
