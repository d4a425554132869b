// Real clients, with their default options.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/router/resp/resp_client.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

const std::string clients_folder = RESP_TESTS "/clients/";

std::string output_of(const Args& command) {
  const Process process{command};
  EXPECT_EQ(process.wait(4min), 0);
  return process.out();
}

// Without a token, and then with one.
void expect_client_works(const std::string& interpreter, const std::string& script) {
  const RespServe open;
  output_of({interpreter, clients_folder + script, std::to_string(open.port.number())});
  const RespServe guarded{{"--token=sesame"}};
  output_of({interpreter, clients_folder + script, std::to_string(guarded.port.number()), "sesame"});
}

TEST(RespClients, RedisCli) {
  const RespServe server;
  const auto shell = [&](const std::string& script) {
    return output_of({"sh", "-c", R"(cli() { redis-cli -h 127.0.0.1 -p "$0" "$@"; }; )" + script,
                      std::to_string(server.port.number())});
  };
  EXPECT_EQ(shell("cli BF.RESERVE f 1e-6 1000; cli BF.MADD f a b a"), "OK\n1\n1\n0\n");
  EXPECT_EQ(shell("cli -3 --no-raw BF.MEXISTS f a z"), "1) (true)\n2) (false)\n");
  EXPECT_THAT(shell("seq -f 'BF.ADD f %g' 500 | cli --pipe"), HasSubstr("errors: 0, replies: 500"));
  EXPECT_EQ(shell("printf 'BF.CARD f\\nquit\\n' | cli | head -1; cli --scan"), "502\nf\n");
}

TEST(RespClients, RedisBenchmark) {
  const RespServe server;
  output_of(split(
      fmt::format("redis-benchmark -h 127.0.0.1 -p {} -c 4 -n 2000 -P 10 -r 100000 -q BF.ADD f __rand_int__",
                  server.port.number())));
  EXPECT_GE(metric(server.serve, R"(resp_commands_total{command="bf.add",outcome="ok"})"), 2000);
}

TEST(RespClients, BloomeryBench) {
  const RespServe server{{"--token=sesame"}};
  output_of({BENCH_BINARY, "--url=redis://" + server.port.address(), "--token=sesame", "--capacity=1e5",
             "--preload=1e4", "--keys=1e5", "--no-grow"});
}

TEST(RespClients, DebiansRedisPy) { expect_client_works("/usr/bin/python3", "redis_py.py"); }

TEST(RespClients, CondaForgesRedisPy) {
  if (Process{{"sh", "-c", "command -v micromamba"}}.wait() != 0) {
    GTEST_SKIP() << "conda-forge's redis-py is installed with micromamba, which is not on PATH";
  }
  output_of({clients_folder + "install.sh", "conda"});
  expect_client_works(clients_folder + "conda/bin/python", "redis_py.py");
}

TEST(RespClients, NodeRedis) {
  output_of({clients_folder + "install.sh", "npm"});
  expect_client_works("node", "node_redis.js");
}

TEST(RespClients, Ioredis) {
  output_of({clients_folder + "install.sh", "npm"});
  expect_client_works("node", "ioredis.js");
}

}  // namespace
}  // namespace bloomery::test
