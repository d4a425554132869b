#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/router/resp/resp_client.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

void drop_all(RespClient& client) { ASSERT_EQ(client("FLUSHALL"), "+OK\r\n"); }

// Recorded from Redis 8.8 with RedisBloom. Each is played a command at a time, and then as one pipeline.
void replay_exchanges(const FreePort& port) {
  std::ifstream file{RESP_TESTS "/redisbloom_exchanges.jsonl"};
  RespClient cleaner{port.number()};
  int played = 0;
  for (std::string line; std::getline(file, line); ++played) {
    const auto exchange = nlohmann::json::parse(line);
    const auto commands = exchange.at("commands").get<std::vector<Args>>();
    for (const bool pipelined : {false, true}) {
      RespClient client{port.number()};
      std::string pipeline;
      for (const Args& command : commands) pipeline += encoded(command);
      if (pipelined) client.send(pipeline);
      for (std::size_t index = 0; index < commands.size(); ++index) {
        SCOPED_TRACE(
            fmt::format("{}, command {}, pipelined: {}", exchange.at("name").dump(), index, pipelined));
        const std::string reply = pipelined ? client.reply() : client.call(commands[index]);
        const auto& recorded = exchange.at("replies").at(index);
        if (recorded.is_null()) {
          EXPECT_TRUE(!reply.empty() && reply.front() != '-') << reply;
        } else {
          EXPECT_EQ(reply, recorded.get<std::string>());
        }
      }
      drop_all(cleaner);
    }
  }
  EXPECT_GT(played, 60);
}

TEST(RespCommands, ServeRepliesAsRedisBloomDid) { replay_exchanges(RespServe{}.port); }

TEST(RespCommands, AClusterRepliesAsRedisBloomDid) { replay_exchanges(RespCluster{}.port); }

TEST(RespCommands, EdgesAreRedisBlooms) {
  const RespServe server;
  RespClient client = server.client();
  expect_replies(client,
                 {{"BF.RESERVE f inf 10", "-ERR error rate must be in the range (0.000000, 1.000000)"},
                  {"BF.RESERVE f 1e-400 10", "-ERR bad error rate"},
                  {"BF.RESERVE f 0.1 -0", "-ERR bad capacity"},
                  {"BF.RESERVE f 0.1 -5", "-ERR capacity must be in the range [1, 1073741824]"},
                  {"BF.RESERVE f 0.1 10 NONSCALING EXPANSION -1", "-Nonscaling filters cannot expand"},
                  {"BF.INSERT f CAPACITY ITEMS a", "-Bad capacity"},
                  {"BF.INSERT f NOCREATE CAPACITY 5 ITEMS a", "-ERR not found"},
                  {"BF.INSERT g EXPANSION 4 NONSCALING ITEMS a", "*1\r\n:1"},
                  {"BF.INFO g EXPANSION", "*1\r\n$-1"},
                  {"BF.RESERVE f 0x1p-20 100", "+OK"},
                  {"EXPIRE f 10 GT LT", "-ERR GT and LT options at the same time are not compatible"},
                  {"EXPIRE f 9223372036854775807", "-ERR invalid expire time in 'expire' command"},
                  {"PEXPIREAT f 4102444800600", ":1"},
                  {"EXPIRETIME f", ":4102444801"},
                  {"PEXPIRETIME f", ":4102444800600"},
                  {"PEXPIREAT f -9223372036854775807", ":1"},
                  {"EXISTS f g g", ":2"},
                  {"RENAMENX g g", ":0"},
                  {"RENAMENX f g", "-ERR no such key"},
                  {"DEL g g", ":1"},
                  {"SCAN -1", "-ERR invalid cursor"},
                  {"SCAN 0 COUNT 0", "-ERR syntax error"},
                  {"HELLO 4", "-NOPROTO unsupported protocol version"},
                  {"CLIENT SETNAME", "-ERR wrong number of arguments for 'client|setname' command"},
                  {"CLIENT SETNAME me", "+OK"},
                  {"CLIENT GETNAME", "$2\r\nme"},
                  {"NOPE", "-ERR unknown command 'NOPE'"}});
  EXPECT_EQ(client.call({"a\r\n+OK", "\n"}),
            "-ERR unknown command 'a  +OK', with args beginning with: ' ' \r\n");

  Args add{"BF.INSERT", "grown", "ERROR", "1e-6", "ITEMS"};
  for (int key = 0; key < 350; ++key) add.push_back(std::to_string(key));
  client.call(add);
  expect_replies(client, {{"BF.INFO grown FILTERS", "*1\r\n:3"}, {"BF.INFO grown CAPACITY", "*1\r\n:700"}});
}

TEST(RespCommands, WhatDiffersIsRefusedByNameAndChangesNothing) {
  const RespServe server{{"--max-memory=128MiB"}};
  RespClient client = server.client();
  EXPECT_THAT(client("BF.RESERVE f 1e-10 100"), HasSubstr("from 1e-9 to"));
  EXPECT_THAT(client("BF.RESERVE f 0.01 100 NONSCALE"), StartsWith("-ERR unknown option 'NONSCALE'"));
  EXPECT_EQ(client("BF.INSERT f ivan olga"), "-Unknown argument received\r\n");
  EXPECT_THAT(client("BF.RESERVE f 0.01 2000000000"), StartsWith("-OOM "));
  EXPECT_THAT(client("CF.RESERVE f 100 BUCKETS 4"), StartsWith("-ERR unknown option 'BUCKETS'"));
  EXPECT_EQ(client("CF.INSERT f ivan olga"), "-Unknown argument received\r\n");
  EXPECT_THAT(client("CF.SCANDUMP f 0"), HasSubstr("BF.SCANDUMP"));
  EXPECT_THAT(client.call({"CF.LOADCHUNK", "f", "1", std::string(1 << 20, 'x')}), HasSubstr("CF.INSERT"));
  for (const std::string script : {"EVAL", "evalsha", "EVALSHA_RO", "SCRIPT", "FCALL"}) {
    EXPECT_THAT(client(script + " x 1 f"),
                testing::AllOf(StartsWith("-ERR unknown command '" + script), HasSubstr("PEXPIRE")));
  }
  EXPECT_THAT(client.call({"BF.MADD", "f", "a", std::string(65537, 'x')}), HasSubstr("65536 at most"));
  for (const std::string& name : Args{"", "..", "a\nb", "\xff", std::string(257, 'n')}) {
    EXPECT_THAT(client.call({"BF.ADD", name, "a"}), StartsWith("-ERR the name "));
    EXPECT_THAT(client.call({"BF.EXISTS", name, "a"}), StartsWith("-ERR the name "));
  }
  EXPECT_EQ(client("SELECT 1"), "-ERR DB index is out of range\r\n");
  EXPECT_EQ(client("DBSIZE"), ":0\r\n");
  EXPECT_EQ(client.call({"BF.ADD", "f", std::string(65536, 'x')}), ":1\r\n");
}

TEST(RespCommands, TheBloomCommandsWorkOnFiltersThatRemoveKeys) {
  const RespServe server;
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  for (const auto& [settings, adds] : {std::pair{R"({"type":"set"})", ":2"},
                                       {R"({"type":"counting"})", ":3"},
                                       {R"({"type":"counting","layout":"fingerprints","seed":1})", ":3"}}) {
    SCOPED_TRACE(settings);
    ASSERT_EQ(http.put("/v1/filters/f", settings).status, 201);
    expect_replies(client, {{"BF.ADD f a", ":1"},
                            {"BF.INSERT f CAPACITY 5 ITEMS a b", "*2\r\n:0\r\n:1"},
                            {"BF.CARD f", adds},
                            {"BF.INFO f CAPACITY", "*1\r\n:100000"},
                            {"BF.INFO f FILTERS", "*1\r\n:1"},
                            {"BF.RESERVE f 0.01 100", "-ERR item exists"},
                            {"TYPE f", "+MBbloom--"}});
    ASSERT_EQ(http.post("/v1/filters/f/remove", R"({"key":"b"})").status, 200);
    expect_replies(client, {{"RENAME f g", "+OK"}, {"BF.MEXISTS g a b", "*2\r\n:1\r\n:0"}, {"DEL g", ":1"}});
  }

  ASSERT_EQ(http.put("/v1/filters/grown", R"({"type":"set","capacity":2})").status, 201);
  client("BF.MADD grown a b c");
  expect_replies(client, {{"BF.INFO grown CAPACITY", "*1\r\n:3"}});
}

TEST(RespCommands, AFilterIsOneOverBothProtocols) {
  const RespServe server;
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  ASSERT_EQ(http.put("/v1/filters/a%2Fb", R"({"partitions":7,"error_rate":1e-6})").status, 201);
  ASSERT_EQ(http.post("/v1/filters/a%2Fb/add", R"({"key":"ann"})").status, 200);
  EXPECT_EQ(client.call({"BF.MADD", "a/b", "ann", std::string{"\0\xff\r\n", 4}}), "*2\r\n:0\r\n:1\r\n");
  EXPECT_THAT(http.get("/v1/filters/a%2Fb/check?key=00ff0d0a&encoding=hex").body, HasSubstr("true"));
  EXPECT_EQ(client("EXPIREAT a/b 4102444800"), ":1\r\n");
  EXPECT_THAT(http.get("/v1/filters/a%2Fb").body, HasSubstr("2100-01-01T00:00:00"));

  EXPECT_EQ(metric(server.serve, R"(resp_commands_total{command="bf.madd",outcome="ok"})"), 1);
  EXPECT_EQ(metric(server.serve, R"(keys_total{operation="add",answer="true"})"), 2);
  EXPECT_EQ(metric(server.serve, "resp_connections"), 1);
}

TEST(RespCommands, ScanGivesEveryNameOnce) {
  const RespServe server;
  RespClient client = server.client();
  Args made;
  std::string adds;
  for (int filter = 0; filter < 1200; ++filter)
    adds += encoded({"BF.ADD", made.emplace_back(fmt::format("f:{:04}", filter)), "a"});
  client.send(adds);
  ASSERT_EQ(client.replies(made.size()), repeated(":1\r\n", made.size()));
  EXPECT_EQ(client("DBSIZE"), ":1200\r\n");
  Args found = client.names("COUNT 10");
  std::ranges::sort(found);
  EXPECT_EQ(found, made);
  EXPECT_THAT(client.names("MATCH f:?1[^1-9]7 TYPE MBbloom--"),
              testing::UnorderedElementsAre("f:0107", "f:1107"));
  EXPECT_THAT(client.names("TYPE string"), testing::IsEmpty());
  made.insert(made.begin(), "UNLINK");
  EXPECT_EQ(client.call(made), ":1200\r\n");
}

TEST(RespCommands, KeysStopsAtItsLimitAndFlushLeavesNothing) {
  const RespServe server;
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  constexpr int filters = 16'000;
  const std::string padding(250, 'n');
  std::string adds;
  for (int filter = 0; filter < filters; ++filter)
    adds += encoded({"BF.ADD", fmt::format("{:05}:{}", filter, padding), "a"});
  client.send(adds);
  ASSERT_EQ(client.replies(filters), repeated(":1\r\n", filters));
  EXPECT_THAT(client("KEYS *"), HasSubstr("use SCAN"));
  EXPECT_THAT(client("KEYS 0*7:*"), StartsWith("*1000\r\n$256\r\n00007:"));

  ASSERT_EQ(http.put("/v1/filters/wide", R"({"partitions":7})").status, 201);
  expect_replies(client, {{"KEYS [!w]ide", "*1\r\n$4\r\nwide"}, {"KEYS [^w]ide", "*0"}});
  ASSERT_EQ(http.post("/v1/filters/wide/rebuilds", "{}").status, 201);
  ASSERT_EQ(http.put("/v1/templates/t:", "{}").status, 201);
  expect_replies(client, {{"FLUSHDB", "+OK"}, {"KEYS *", "*0"}, {"DBSIZE", ":0"}});
  EXPECT_EQ(http.get("/v1/templates/t:").status, 200);
}

TEST(RespCommands, KeysLeavesOutAHalfLoadedFilterAndFlushEndsItsLoad) {
  const RespServe server;
  RespClient client = server.client();
  client("CF.ADD f a");
  const std::string reply = client("BF.SCANDUMP f 0");
  const std::size_t start = reply.find('\n', reply.find('$')) + 1;
  ASSERT_EQ(client.call({"BF.LOADCHUNK", "g", "1", reply.substr(start, reply.size() - start - 2)}),
            "+OK\r\n");
  EXPECT_THAT(client("CF.COUNT g a"), HasSubstr("does not have all its keys"));
  expect_replies(client, {{"KEYS *", "*1\r\n$1\r\nf"}, {"FLUSHALL", "+OK"}, {"CF.ADDNX g a", ":1"}});
}

TEST(RespCommands, DebugShowsTheLayersThatRedisBloomShowed) {
  const RespServe server;
  RespClient client = server.client();
  ASSERT_EQ(server.serve.client()
                .put("/v1/filters/f", R"({"layout":"redisbloom","capacity":100,"error_rate":0.01})")
                .status,
            201);
  Args add{"BF.MADD", "f"};
  for (int key = 0; key < 800; ++key) add.push_back(std::to_string(key));
  client.call(add);
  EXPECT_EQ(
      client("BF.DEBUG f"),
      encoded({"size:793", "bytes:144 bits:1152 hashes:8 hashwidth:64 capacity:100 size:100 ratio:0.005",
               "bytes:312 bits:2496 hashes:9 hashwidth:64 capacity:200 size:200 ratio:0.0025",
               "bytes:696 bits:5568 hashes:10 hashwidth:64 capacity:400 size:400 ratio:0.00125",
               "bytes:1536 bits:12288 hashes:11 hashwidth:64 capacity:800 size:93 ratio:0.000625"}));
  expect_replies(client, {{"BF.CARD f", ":793"},
                          {"BF.INFO f CAPACITY", "*1\r\n:1500"},
                          {"BF.INFO f FILTERS", "*1\r\n:4"},
                          {"BF.ADD g a", ":1"}});
  EXPECT_THAT(client("BF.DEBUG g"), testing::AllOf(StartsWith("*2\r\n$6\r\nsize:1\r\n"),
                                                   HasSubstr("capacity:100 size:1 ratio:0.01")));
  EXPECT_EQ("*1\r\n" + client("MEMORY USAGE g"), client("BF.INFO g SIZE"));
}

TEST(RespPipelines, NeighbouringCuckooCommandsShareSyncs) {
  const RespServe server;
  RespClient client = server.client();
  ASSERT_EQ(client("CF.RESERVE f 1000"), "+OK\r\n");
  const double before = metric(server.serve, "sync_duration_seconds_count");
  std::string pipeline;
  for (const std::string command : {"CF.ADDNX", "CF.COUNT", "CF.ADD", "CF.DEL"}) {
    for (int key = 0; key < 1000; ++key) pipeline += encoded({command, "f", std::to_string(key)});
  }
  client.send(pipeline);
  EXPECT_EQ(client.replies(4000), repeated(":1\r\n", 4000));
  EXPECT_LT(metric(server.serve, "sync_duration_seconds_count") - before, 200);
}

TEST(RespPipelines, NeighbouringAddsShareSyncs) {
  const RespServe server;
  RespClient client = server.client();
  expect_replies(client, {{"BF.RESERVE f0 1e-9 1000", "+OK"}, {"BF.RESERVE f1 1e-9 1000", "+OK"}});
  const double before = metric(server.serve, "sync_duration_seconds_count");
  std::string adds;
  for (int key = 0; key < 1000; ++key)
    adds += encoded({"BF.ADD", fmt::format("f{}", key % 2), std::to_string(key)});
  client.send(adds);
  EXPECT_EQ(client.replies(1000), repeated(":1\r\n", 1000));
  EXPECT_THAT(metric(server.serve, "sync_duration_seconds_count") - before,
              testing::AllOf(testing::Gt(0), testing::Lt(50)));
}

TEST(RespPipelines, EachCommandGetsTheReplyThatItWouldGetAlone) {
  const RespServe server;
  RespClient client = server.client();
  const Args shapes{"BF.ADD {0} {1}",
                    "BF.ADD {0} {2}",
                    "BF.MADD {0} {1} {2} {1}",
                    "BF.EXISTS {0} {1}",
                    "BF.MEXISTS {0} {1} {2}",
                    "BF.INSERT {0} NOCREATE ITEMS {1}",
                    "BF.INSERT {0} CAPACITY 3 NONSCALING ERROR 1e-9 ITEMS {1} {2}",
                    "BF.INSERT {0} ERROR x ITEMS {1}",
                    "CF.ADD {0} {1}",
                    "CF.ADDNX {0} {1}",
                    "CF.INSERTNX {0} ITEMS {1} {2} {1}",
                    "CF.COUNT {0} {1}",
                    "CF.DEL {0} {1}",
                    "DEL {0}"};
  std::mt19937 random{1};
  std::vector<Args> commands;
  while (commands.size() < 600) {
    const std::array numbers{random() % shapes.size(), random() % 3, random() % 8, random() % 8};
    commands.push_back(
        split(fmt::format(fmt::runtime(shapes[numbers[0]]), numbers[1], numbers[2], numbers[3])));
  }
  std::string alone;
  std::string pipeline;
  for (const Args& command : commands) {
    alone += client.call(command);
    pipeline += encoded(command);
  }
  ASSERT_THAT(alone, testing::AllOf(HasSubstr("is full"), HasSubstr("not found")));

  drop_all(client);
  client.send(pipeline);
  EXPECT_EQ(client.replies(commands.size()), alone);

  drop_all(client);
  client.send("MULTI\r\n" + pipeline + "EXEC\r\n");
  EXPECT_EQ(client.replies(commands.size() + 1), "+OK\r\n" + repeated("+QUEUED\r\n", commands.size()));
  EXPECT_EQ(client.reply(), "*600\r\n" + alone);
}

TEST(RespFailover, AClientKeepsItsConnectionAndItsKeysWhileANodeIsKilled) {
  RespCluster setup{{"--request-timeout=50s"}};
  RespClient client = setup.client();
  ASSERT_EQ(
      setup.cluster.router().client().put("/v1/filters/f", R"({"partitions":8,"error_rate":1e-9})").status,
      201);
  ClusterNode& leader = setup.cluster.leader_of(0);
  Args check{"BF.MEXISTS", "f"};
  for (int round = 0; round < 20; ++round) {
    std::string adds;
    for (int key = 0; key < 100; ++key)
      adds += encoded({"BF.ADD", "f", check.emplace_back(fmt::format("{}-{}", round, key))});
    client.send(adds);
    if (round == 10) leader.kill();
    ASSERT_EQ(client.replies(100), repeated(":1\r\n", 100));
  }
  EXPECT_EQ(client.call(check), "*2000\r\n" + repeated(":1\r\n", 2000));
}

TEST(RespFailover, AFilterOutOfReachIsAnErrorAndNeverZero) {
  RespCluster setup{{"--request-timeout=2s"}};
  RespClient client = setup.client();
  ASSERT_TRUE(wait_until([&] { return client("BF.ADD f a").starts_with(':'); }));
  for (ClusterNode& node : setup.cluster.nodes()) node.kill();

  const Args commands{"BF.EXISTS f a",
                      "BF.MEXISTS f a b",
                      "BF.EXISTS unknown a",
                      "BF.MADD f b",
                      "BF.CARD f",
                      "BF.INFO f",
                      "BF.RESERVE f 0.1 1",
                      "EXISTS f",
                      "TYPE f",
                      "TTL f",
                      "EXPIRE f 9",
                      "DEL f",
                      "RENAMENX f g",
                      "CF.EXISTS f a",
                      "CF.COUNT f a",
                      "CF.ADDNX f a",
                      "CF.DEL f a",
                      "MEMORY USAGE f",
                      "KEYS *",
                      "FLUSHALL",
                      "DBSIZE",
                      "SCAN 0"};
  std::deque<RespClient> clients;
  for (const std::string& command : commands)
    clients.emplace_back(setup.port.number()).send(command + "\r\n");
  for (std::size_t index = 0; index < commands.size(); ++index) {
    EXPECT_THAT(clients[index].reply(), StartsWith("-TRYAGAIN ")) << commands[index];
  }
  EXPECT_EQ(metric(setup.cluster.router(), R"(resp_commands_total{command="bf.exists",outcome="failed"})"),
            2);

  setup.cluster.start_all();
  setup.cluster.wait_until_healthy();
  std::string reply;
  EXPECT_TRUE(wait_until([&] { return !(reply = client("BF.EXISTS f a")).starts_with('-'); }));
  EXPECT_EQ(reply, ":1\r\n");
}

}  // namespace
}  // namespace bloomery::test
