#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "common/base/limits.hpp"
#include "common/protocol/descriptor.hpp"
#include "tests/router/resp/resp_client.hpp"
#include "tests/support/files.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

const std::string ok = "+OK\r\n";
const std::string bad_data = "-ERR received bad data\r\n";

struct Chunk {
  std::int64_t iterator = 0;
  std::string bytes;

  bool operator==(const Chunk&) const = default;
};
using Chunks = std::vector<Chunk>;

// RedisBloom made it by `BF.RESERVE f 0.1 50` and adding k0 to k499. `answers` are its own for other0 to
// other999.
struct PeerDump {
  static constexpr std::array<std::size_t, 4> layer_bytes{40, 96, 232, 536};

  // Of at most `size` bytes, each `step` after the last.
  [[nodiscard]] Chunks chunks(std::size_t size = 4096, std::size_t step = 4096) const {
    Chunks all;
    std::size_t start = 0;
    for (const std::size_t bytes : layer_bytes) {
      for (std::size_t at = 0; at < bytes; at += step) {
        const std::string part = layers.substr(start + at, std::min(size, bytes - at));
        all.push_back({static_cast<std::int64_t>(start + at + part.size() + 1), part});
      }
      start += bytes;
    }
    return all;
  }

  Chunk header{1, read_file(PEER_DUMP "/header")};
  std::string layers = read_file(PEER_DUMP "/layers");
  std::string answers = read_file(PEER_DUMP "/answers");
};

Args loading(const std::string& name, const Chunk& chunk) {
  return {"BF.LOADCHUNK", name, std::to_string(chunk.iterator), chunk.bytes};
}

std::string load(RespClient& client, const std::string& name, const Chunk& chunk) {
  return client.call(loading(name, chunk));
}

void load_all(RespClient& client, const std::string& name, const Chunks& chunks) {
  for (const Chunk& chunk : chunks) ASSERT_EQ(load(client, name, chunk), ok) << chunk.iterator;
}

Chunk scan(RespClient& client, const std::string& name, std::int64_t iterator) {
  const std::string reply = client.call({"BF.SCANDUMP", name, std::to_string(iterator)});
  if (!reply.starts_with("*2\r\n:")) throw std::runtime_error{reply};
  const std::size_t bytes_at = reply.find('\n', reply.find('$')) + 1;
  return {std::stoll(reply.substr(5, 20)), reply.substr(bytes_at, reply.size() - bytes_at - 2)};
}

Chunks dump(RespClient& client, const std::string& name, std::int64_t from = 0) {
  Chunks all;
  for (Chunk next = scan(client, name, from); next.iterator != 0; next = scan(client, name, next.iterator))
    all.push_back(next);
  return all;
}

// One digit for each key, or the error.
std::string ask(RespClient& client, const std::string& command, const std::string& name,
                const std::string& family, int keys) {
  Args words{command, name};
  for (int key = 0; key < keys; ++key) words.push_back(family + std::to_string(key));
  std::string reply = client.call(words);
  if (!reply.starts_with('*')) return reply;
  std::string digits;
  for (std::size_t at = reply.find(':'); at != reply.npos; at = reply.find(':', at + 1))
    digits += reply[at + 1];
  return digits;
}

void add(RespClient& client, const std::string& name, const std::string& family, int keys) {
  const std::string answers = ask(client, "BF.MADD", name, family, keys);
  ASSERT_EQ(answers.find_first_not_of("01"), answers.npos) << answers;
}

bool holds(RespClient& client, const std::string& name, const std::string& family, int keys) {
  return ask(client, "BF.MEXISTS", name, family, keys) == std::string(static_cast<std::size_t>(keys), '1');
}

void expect_peers_answers(RespClient& client, const std::string& name) {
  EXPECT_TRUE(holds(client, name, "k", 500));
  EXPECT_EQ(ask(client, "BF.MEXISTS", name, "other", 1000), PeerDump{}.answers);
}

void expect_no_answer(RespClient& client, const std::string& name) {
  ASSERT_THAT(client("BF.EXISTS " + name + " k0"), HasSubstr("does not have all its keys yet"));
}

void create(const RespServe& server, const std::string& name, const std::string& settings) {
  const HttpReply reply = server.serve.client().put("/v1/filters/" + name, settings);
  ASSERT_EQ(reply.status, 201) << reply.body;
}

TEST(DumpCommands, OneOfRedisBloomsLoadsWithItsAnswersAndComesBackByteForByte) {
  RespServe server;
  const PeerDump peer;
  {
    RespClient client = server.client();
    std::string pipeline = encoded(loading("f", peer.header));
    for (const Chunk& chunk : peer.chunks()) pipeline += encoded(loading("f", chunk));
    ASSERT_TRUE(client.send(pipeline));
    ASSERT_EQ(client.replies(5), repeated(ok, 5));
  }
  server.serve.restart();
  RespClient client = server.client();
  expect_peers_answers(client, "f");
  EXPECT_EQ(scan(client, "f", 0), peer.header);
  EXPECT_EQ(dump(client, "f", 1), peer.chunks());
  EXPECT_EQ(scan(client, "f", 8).bytes, peer.layers.substr(7, peer.layer_bytes[0] - 7));
  EXPECT_EQ(scan(client, "f", -1), Chunk{});
  EXPECT_EQ(scan(client, "f", INT64_MAX), Chunk{});
}

TEST(DumpCommands, ChunksMayComeInAnyOrderAndOverlapAndNothingAnswersUntilEveryByteHas) {
  const RespServe server;
  const PeerDump peer;
  RespClient reader = server.client();
  Chunks chunks = peer.chunks(37, 29);
  std::ranges::shuffle(chunks, std::mt19937{1});
  ASSERT_EQ(load(reader, "f", peer.header), ok);
  ASSERT_EQ(load(reader, "f", peer.header), ok);

  std::vector<bool> has_come(peer.layers.size());
  for (const Chunk& chunk : chunks) {
    if (std::ranges::count(has_come, false) > 0) expect_no_answer(reader, "f");
    RespClient own = server.client();
    load_all(own, "f", {chunk, chunk});
    std::fill_n(has_come.begin() + chunk.iterator - 1 - std::ssize(chunk.bytes), chunk.bytes.size(), true);
  }
  expect_peers_answers(reader, "f");

  add(reader, "f", "later", 100);
  const Chunks before = dump(reader, "f");
  load_all(reader, "f", chunks);
  EXPECT_EQ(load(reader, "f", {9, std::string(8, '\xff')}), bad_data);
  EXPECT_EQ(dump(reader, "f"), before);
}

TEST(DumpCommands, AHalfLoadedNameRefusesAllButItsChunksAndADelete) {
  RespServe server;
  const PeerDump peer;
  {
    RespClient client = server.client();
    add(client, "f", "earlier", 1);  // the router remembers this filter
    ASSERT_EQ(client("RENAME f g"), ok);
    load_all(client, "f", {peer.header, peer.chunks()[0]});
    for (const char* command : {"BF.EXISTS f a", "BF.MEXISTS f a b", "BF.ADD f a", "BF.INSERT f ITEMS a",
                                "BF.CARD f", "BF.INFO f", "BF.RESERVE f 0.1 10", "BF.SCANDUMP f 0",
                                "EXISTS f", "TTL f", "EXPIRE f 100", "RENAME f h", "RENAME g f"})
      EXPECT_THAT(client(command), testing::AllOf(StartsWith("-"), HasSubstr("BF.LOADCHUNK"))) << command;
    EXPECT_THAT(load(client, "f", peer.header), HasSubstr("or delete it"));
    HttpClient http = server.serve.client();
    for (const char* verb : {"check", "add"})
      EXPECT_EQ(http.post(std::string{"/v1/filters/f/"} + verb, R"({"keys":["a"]})").status, 409) << verb;
    EXPECT_EQ(http.request("PATCH", "/v1/filters/f", R"({"idle_seconds":60})").status, 503);
    EXPECT_EQ(http.get("/v1/filters/f/export").status, 409);
    EXPECT_THAT(http.get("/v1/filters?prefix=f").body, HasSubstr(R"("filling":true)"));
  }
  server.serve.restart();
  RespClient client = server.client();
  expect_no_answer(client, "f");
  EXPECT_EQ(client("DEL f"), ":1\r\n");
  EXPECT_EQ(load(client, "f", peer.chunks()[1]), "-ERR not found\r\n");

  ASSERT_EQ(load(client, "f", peer.header), ok);
  load_all(client, "f", {peer.chunks()[1], peer.chunks()[2], peer.chunks()[3]});
  expect_no_answer(client, "f");
  ASSERT_EQ(load(client, "f", peer.chunks()[0]), ok);
  expect_peers_answers(client, "f");
}

TEST(DumpCommands, BadChunksGetRedisBloomsErrors) {
  const RespServe server;
  const PeerDump peer;
  RespClient client = server.client();
  EXPECT_EQ(client("BF.SCANDUMP f 0"), "-ERR not found\r\n");
  EXPECT_THAT(client("BF.SCANDUMP f x"), HasSubstr("Second argument must be numeric"));
  EXPECT_EQ(load(client, "f", {1, peer.header.bytes.substr(0, 100)}), bad_data);
  EXPECT_EQ(load(client, "f", {1, std::string(1 << 20, 'x')}), bad_data);
  EXPECT_EQ(client("EXISTS f"), ":0\r\n");

  const auto expect_errors = [&] {
    const auto end = std::ssize(peer.layers) + 1;
    EXPECT_EQ(load(client, "f", {INT64_MIN, "a"}), bad_data);
    EXPECT_EQ(load(client, "f", {3, "abcd"}), bad_data);
    for (const Chunk& outside : Chunks{{4, "abcd"}, {end + 1, "a"}, {INT64_MAX, "a"}})
      EXPECT_EQ(load(client, "f", outside), "-ERR invalid offset - no link found\r\n");
    EXPECT_EQ(load(client, "f", {peer.chunks()[0].iterator + 1, "ab"}),
              "-ERR invalid chunk - Too big for current filter\r\n");
  };
  ASSERT_EQ(load(client, "f", peer.header), ok);
  expect_errors();
  load_all(client, "f", peer.chunks());
  expect_errors();
  EXPECT_EQ(load(client, "f", peer.header), bad_data);
  expect_peers_answers(client, "f");
}

// The peer's header, with a last layer that is `times` as large.
Chunk enlarged(Chunk header, std::uint64_t times) {
  constexpr std::size_t record_bytes = 53;
  for (const std::size_t field : {0U, 8U, 44U}) {
    char* const at = &header.bytes[header.bytes.size() - record_bytes + field];
    std::uint64_t value = 0;
    std::memcpy(&value, at, sizeof value);
    value *= times;
    std::memcpy(at, &value, sizeof value);
  }
  return header;
}

TEST(DumpCommands, AHeaderWhoseLayersDoNotFitIsRefusedAndLeavesNothing) {
  const RespServe server{{"--max-memory=128MiB"}};
  const PeerDump peer;
  RespClient client = server.client();
  EXPECT_THAT(load(client, "f", enlarged(peer.header, 1 << 22)), StartsWith("-OOM "));
  EXPECT_EQ(client("EXISTS f"), ":0\r\n");
  EXPECT_EQ(load(client, "f", peer.header), ok);
}

TEST(DumpCommands, AShardTakesOnlySoManyLoadsAtOnce) {
  const RespServe server;
  RespClient client = server.client();
  const PeerDump peer;
  std::vector<std::string> names;
  for (int number = 0; names.size() <= limits::shard_loads; ++number) {
    if (home_shard(std::to_string(number), limits::shards) == 0) names.push_back(std::to_string(number));
  }
  for (const std::string& name : std::span{names}.subspan(1)) ASSERT_EQ(load(client, name, peer.header), ok);
  EXPECT_THAT(load(client, names[0], peer.header), StartsWith("-TRYAGAIN the shard of"));
  load_all(client, names[1], peer.chunks());
  EXPECT_EQ(load(client, names[0], peer.header), ok);
}

TEST(DumpCommands, ALargeLayerHasItsZerosFilledInAndLoadsInOneChunk) {
  const RespServe server;
  RespClient client = server.client();
  create(server, "f", R"({"layout":"redisbloom","capacity":2000000})");
  add(client, "f", "k", 5);
  const Chunks chunks = dump(client, "f");
  ASSERT_GT(chunks.size(), 3U);
  Chunk all{chunks.back().iterator};
  for (const Chunk& chunk : std::span{chunks}.subspan(1)) all.bytes += chunk.bytes;
  ASSERT_EQ(all.iterator, std::ssize(all.bytes) + 1);
  EXPECT_TRUE(scan(client, "f", 40'001).bytes.starts_with(all.bytes.substr(40'000, 1'000'000)));
  load_all(client, "g", {chunks[0], all});
  EXPECT_TRUE(holds(client, "g", "k", 5));
  EXPECT_TRUE(dump(client, "g") == chunks);
}

TEST(DumpCommands, OneThatMeetsGrowthHoldsTheEarlierKeysAndOneThatMeetsAReplaceFails) {
  const RespServe server{{"--threads=2"}};
  RespClient client = server.client();
  for (const char* name : {"f", "other"}) create(server, name, R"({"layout":"redisbloom","capacity":100})");
  add(client, "f", "k", 90);
  ASSERT_EQ(load(client, "copy", scan(client, "f", 0)), ok);
  add(client, "f", "later", 90);
  const Chunks chunks = dump(client, "f", 1);
  ASSERT_EQ(chunks.size(), 2U);
  EXPECT_EQ(load(client, "copy", chunks[0]), ok);
  EXPECT_THAT(load(client, "copy", chunks[1]), HasSubstr("invalid offset"));
  EXPECT_TRUE(holds(client, "copy", "k", 90));

  scan(client, "f", 0);
  ASSERT_EQ(client("RENAME other f"), ok);
  EXPECT_THAT(client("BF.SCANDUMP f 1"), HasSubstr("replaced during a dump"));
  std::array others{server.client(), server.client()};
  for (RespClient& other : others) EXPECT_THAT(other("BF.SCANDUMP f 1"), HasSubstr("replaced during a dump"));
  EXPECT_NE(scan(client, "f", 9).iterator, 0);
  EXPECT_EQ(dump(client, "f").size(), 2U);
}

TEST(DumpCommands, EveryOtherFilterComesBackFromItsChunksInAnyOrder) {
  const RespServe server;
  RespClient client = server.client();
  int made = 0;
  for (const char* settings :
       {R"({"capacity":100,"partitions":3})", R"({"type":"classic","capacity":5000})", R"({"type":"set"})",
        R"({"type":"counting"})", R"({"type":"counting","layout":"counters","capacity":5000})",
        R"({"type":"counting","layout":"fingerprints","capacity":5000})",
        R"({"type":"rolling","window_seconds":3600,"capacity":5000})", R"({"capacity":4000000})"}) {
    SCOPED_TRACE(settings);
    const std::string name = "f" + std::to_string(made++);
    const std::string copy = name + "-copy";
    create(server, name, settings);
    add(client, name, "k", 2000);
    const Chunks chunks = dump(client, name);
    ASSERT_EQ(chunks[0].iterator, 1);
    ASSERT_EQ(load(client, copy, chunks[0]), ok);
    for (std::size_t at = chunks.size() - 1; at > 0; --at) {
      EXPECT_LT(chunks[at].iterator, std::int64_t{1} << 53);
      expect_no_answer(client, copy);
      load_all(client, copy, {chunks[at], chunks[at]});
    }
    EXPECT_TRUE(holds(client, copy, "k", 2000));
    EXPECT_EQ(ask(client, "BF.MEXISTS", copy, "other", 2000), ask(client, "BF.MEXISTS", name, "other", 2000));
    EXPECT_EQ(client("BF.CARD " + copy), client("BF.CARD " + name));
  }
}

TEST(DumpCommands, AFilterMaySplitBetweenItsChunksAndALateChunkBringsNoRemovedKeyBack) {
  const RespServe server{{"--split-at", "256KiB"}};
  RespClient client = server.client();
  HttpClient http = server.serve.client();
  create(server, "f", R"({"type":"set"})");
  add(client, "f", "k", 1000);
  const Chunk unsplit = scan(client, "f", 0);
  ASSERT_EQ(load(client, "early", unsplit), ok);
  add(client, "f", "later", 50'000);
  ASSERT_TRUE(wait_until([&] { return scan(client, "f", 0).bytes.size() > unsplit.bytes.size(); }));
  const Chunks rest = dump(client, "f", 1);
  load_all(client, "early", rest);
  load_all(client, "split", dump(client, "f"));
  for (const char* copy : {"early", "split"}) {
    EXPECT_TRUE(holds(client, copy, "k", 1000));
    EXPECT_TRUE(holds(client, copy, "later", 50'000));
  }
  ASSERT_EQ(http.post("/v1/filters/early/remove", R"({"keys":["k0"]})").status, 200);
  load_all(client, "early", rest);
  EXPECT_EQ(client("BF.EXISTS early k0"), ":0\r\n");
}

TEST(DumpCommands, ChunksOfOurOwnFormatCannotBeMixedOrChanged) {
  const RespServe server;
  RespClient client = server.client();
  for (const char* name : {"f", "other"}) {
    create(server, name, R"({"capacity":4000000,"seed":1})");
    add(client, name, name, 2000);
  }
  const Chunks first = dump(client, "f");
  const Chunks second = dump(client, "f");
  ASSERT_GT(first.size(), 3U);
  ASSERT_EQ(load(client, "copy", first[0]), ok);
  EXPECT_THAT(load(client, "copy", dump(client, "other")[1]), HasSubstr("not of the dump"));
  ASSERT_EQ(load(client, "copy", first[1]), ok);
  EXPECT_THAT(load(client, "copy", second[2]), HasSubstr("not of the dump"));
  Chunk changed = first[2];
  changed.bytes[32] ^= 1;
  EXPECT_EQ(load(client, "copy", changed), bad_data);
  expect_no_answer(client, "copy");
  EXPECT_THAT(client("BF.SCANDUMP f " + std::to_string(first[1].iterator)), HasSubstr("no such dump"));

  const Chunk begun = scan(client, "f", 1);
  const Chunk next = scan(client, "f", begun.iterator);
  EXPECT_TRUE(scan(client, "f", begun.iterator) == next);
  ASSERT_EQ(client("RENAME other f"), ok);
  EXPECT_THROW(dump(client, "f", next.iterator), std::runtime_error);
}

TEST(DumpCommands, OneInOurOwnFormatGoesOnOverAnyConnection) {
  const RespServe server{{"--threads=2"}};
  std::array clients{server.client(), server.client(), server.client()};
  create(server, "f", R"({"capacity":6000000,"partitions":2})");
  add(clients[0], "f", "k", 5000);
  std::size_t turn = 0;
  for (Chunk chunk; (chunk = scan(clients[turn % 3], "f", chunk.iterator)).iterator != 0;)
    ASSERT_EQ(load(clients[++turn % 3], "copy", chunk), ok);
  EXPECT_GT(turn, 4U);
  EXPECT_TRUE(holds(clients[0], "copy", "k", 5000));
}

TEST(DumpCommands, ALoadGoesOnThroughAnotherRouterAfterItsLeaderAndItsRouterDie) {
  const FreePort first_port;
  const FreePort second_port;
  Cluster cluster{{.routers = 0, .shards = 4}};
  cluster.add_router(with_resp(first_port));
  cluster.add_router(with_resp(second_port));
  cluster.wait_until_healthy();
  RespClient first{first_port.number()};
  RespClient second{second_port.number()};
  const PeerDump peer;
  const Chunks chunks = peer.chunks();
  ASSERT_EQ(load(first, "f", peer.header), ok);
  ASSERT_EQ(load(second, "f", chunks[2]), ok);
  ASSERT_EQ(load(first, "f", chunks[0]), ok);
  expect_no_answer(first, "f");

  cluster.leader_of(home_shard("f", 4)).kill();
  cluster.router(0).kill();
  ASSERT_TRUE(wait_until([&] { return load(second, "f", chunks[3]) == ok; }));
  expect_no_answer(second, "f");
  ASSERT_TRUE(wait_until([&] { return load(second, "f", chunks[1]) == ok; }));
  expect_peers_answers(second, "f");
}

}  // namespace
}  // namespace bloomery::test
