#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/support/certificates.hpp"
#include "tests/support/cluster.hpp"
#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

struct Ran {
  int code = 0;
  std::string out;
  std::string err;
};

Ran run(const Daemon& server, Args args) {
  args.insert(args.begin(), bloomery_binary);
  args.insert(args.end(), {"--url", server.url()});
  const Process process{args};
  const int code = process.wait().value_or(-1);
  return {code, process.out(), process.err()};
}

std::string path_of(std::string_view name) {
  std::string path = "/v1/filters/";
  for (const char byte : name) path += fmt::format("%{:02x}", static_cast<unsigned char>(byte));
  return path;
}

std::string keys_of(std::string_view family, int count = 200) {
  std::vector<std::string> keys;
  for (int key = 0; key < count; ++key) keys.push_back(fmt::format("\"{}-{}\"", family, key));
  return fmt::format(R"({{"keys":[{}]}})", fmt::join(keys, ","));
}

void make(const Daemon& server, std::string_view name, std::string_view family,
          std::string_view settings = R"({"capacity":50,"error_rate":1e-9,"partitions":3})") {
  HttpClient http = server.client();
  ASSERT_EQ(http.put(path_of(name), settings).status, 201);
  ASSERT_EQ(http.post(path_of(name) + "/add", keys_of(family)).status, 200);
}

bool holds(const Daemon& server, std::string_view name, std::string_view family) {
  const HttpReply reply = server.client().post(path_of(name) + "/check", keys_of(family));
  return reply.status == 200 && reply.body.find("false") == std::string::npos;
}

std::string exported(const Daemon& server, std::string_view name) {
  const Ran ran = run(server, {"export", std::string{name}, "-"});
  EXPECT_EQ(ran.code, 0) << ran.err;
  return ran.out;
}

// Sends all but the last byte, and returns once the import has locked the name.
void begin_import(const Daemon& server, TcpClient& connection, std::string_view name,
                  const std::string& file) {
  ASSERT_TRUE(
      connection.send(fmt::format("PUT {}/import HTTP/1.1\r\nHost: localhost\r\nContent-Length: {}\r\n\r\n{}",
                                  path_of(name), file.size(), file.substr(0, file.size() - 1))));
  ASSERT_TRUE(wait_until([&] { return server.client().del(path_of(name)).status == 503; }));
}

constexpr std::string_view twelve_mib = R"({"capacity":1e7,"partitions":2})";

TEST(Transfer, ABackupMovesFiltersOfAnyNameFromServeToAClusterAndBack) {
  const Serve serve;
  const std::vector<std::string> names{"users", "Users", "../a/b", "a b&c+d%", "-", std::string(256, 'x'),
                                       "ü\"'"};
  for (std::size_t index = 0; index < names.size(); ++index) make(serve, names[index], std::to_string(index));
  const TempDir folder;
  const std::string there = folder.path() / "there";
  const std::string back = folder.path() / "back";
  EXPECT_THAT(run(serve, {"backup", there, "--json"}).out, HasSubstr(R"({"filters":7,)"));

  Cluster cluster{{.shards = 5}};
  ASSERT_EQ(run(cluster.router(), {"restore", there}).code, 0);
  cluster.kill_all();
  cluster.start_all();
  cluster.wait_until_healthy();
  ASSERT_EQ(run(cluster.router(), {"backup", back}).code, 0);
  for (const auto& file : fs::directory_iterator{there}) {
    EXPECT_TRUE(read_file(file.path()) == read_file(back / file.path().filename())) << file.path();
  }

  const Serve other;
  ASSERT_EQ(run(other, {"restore", back}).code, 0);
  for (std::size_t index = 0; index < names.size(); ++index) {
    EXPECT_TRUE(holds(cluster.router(), names[index], std::to_string(index))) << names[index];
    EXPECT_TRUE(holds(other, names[index], std::to_string(index))) << names[index];
  }
}

TEST(Transfer, RestoreOverwritesOnlyWhenToldAndKnowsADamagedBackup) {
  const Serve serve;
  make(serve, "a", "old");
  make(serve, "b", "old");
  const TempDir folder;
  ASSERT_EQ(run(serve, {"backup", folder.path()}).code, 0);
  EXPECT_THAT(run(serve, {"backup", folder.path()}).err, HasSubstr("is not empty"));
  serve.client().del(path_of("a"));
  serve.client().del(path_of("b"));
  make(serve, "a", "new");

  const Ran careful = run(serve, {"restore", folder.path(), "--json"});
  EXPECT_EQ(careful.code, 3);
  EXPECT_EQ(careful.out, "{\"restored\":1,\"existing\":[\"a\"],\"failed\":[]}\n");
  EXPECT_TRUE(holds(serve, "a", "new") && holds(serve, "b", "old"));

  const fs::path manifest = folder.path() / "manifest.jsonl";
  const std::string list = read_file(manifest);
  write_file(manifest, list.substr(0, list.rfind('{')));
  EXPECT_THAT(run(serve, {"restore", folder.path(), "--overwrite"}).err, HasSubstr("incomplete"));
  write_file(manifest, R"({"bloomery_backup":4})");
  EXPECT_THAT(run(serve, {"restore", folder.path()}).err, HasSubstr("has version 4"));
  fs::rename(manifest, manifest.string() + ".7.partial");
  EXPECT_THAT(run(serve, {"restore", folder.path()}).err, HasSubstr("holds an unfinished backup"));
  EXPECT_TRUE(holds(serve, "a", "new"));

  write_file(manifest, "\xef\xbb\xbf" + list + "\r\n");
  fs::resize_file(folder.path() / "000002-b.bloomery", 100);
  const Ran forced = run(serve, {"restore", folder.path(), "--overwrite"});
  EXPECT_EQ(forced.code, 1);
  EXPECT_THAT(forced.out, HasSubstr("Filters restored: 1 of 2.\nFailed: \"b\"."));
  EXPECT_TRUE(holds(serve, "a", "old") && !holds(serve, "a", "new") && holds(serve, "b", "old"));
}

TEST(Transfer, ACutCorruptOrAbandonedImportLeavesNeitherNameNorMemory) {
  const Serve serve;
  HttpClient http = serve.client();
  make(serve, "source", "k", twelve_mib);
  make(serve, "old", "old");
  const std::string file = exported(serve, "source");
  std::string corrupt = file;
  corrupt[file.size() / 2] ^= 1;
  const TempDir folder;
  for (const auto& [bytes, cause] : {std::pair{file.substr(0, file.size() - 1), "cut short"},
                                     {corrupt, "checksum"},
                                     {"", "empty"},
                                     {"alice\nbob\n", "not a Bloomery export"}}) {
    write_file(folder.path() / "bad", bytes);
    for (const char* name : {"copy", "old"}) {
      const Ran ran = run(serve, {"import", name, folder.path() / "bad", "--overwrite"});
      EXPECT_EQ(ran.code, 1);
      EXPECT_THAT(ran.err, HasSubstr(cause));
    }
    EXPECT_EQ(http.get(path_of("copy")).status, 404);
    EXPECT_TRUE(holds(serve, "old", "old"));
  }
  {
    TcpClient connection{serve.port()};
    begin_import(serve, connection, "copy", file);
    EXPECT_EQ(http.get(path_of("copy")).status, 404);
    EXPECT_THAT(http.get("/v1/filters").body, Not(HasSubstr("copy")));
  }
  ASSERT_TRUE(wait_until([&] { return http.del(path_of("copy")).status == 404; }));
  const std::string metrics = http.get("/metrics").body;
  const std::string_view gauge = "\nbloomery_filter_memory_bytes ";
  EXPECT_LT(std::stod(metrics.substr(metrics.find(gauge) + gauge.size())), 16 << 20);

  write_file(folder.path() / "good", file);
  EXPECT_EQ(run(serve, {"import", "copy", folder.path() / "good"}).code, 0);
  EXPECT_TRUE(holds(serve, "copy", "k"));
  EXPECT_EQ(run(serve, {"import", "copy", folder.path() / "good"}).code, 3);
  make(serve, "large", "k", R"({"capacity":4e7})");
  write_file(folder.path() / "good", exported(serve, "large"));
  const Serve small{{"--max-memory", "128MiB"}};
  EXPECT_THAT(run(small, {"import", "third", folder.path() / "good"}).err, HasSubstr("--max-memory"));
  EXPECT_EQ(run(small, {"export", "third", folder.path() / "none"}).code, 4);
  EXPECT_EQ(std::distance(fs::directory_iterator{folder.path()}, {}), 2);
}

TEST(Transfer, TheImportOfARouterThatIsKilledIsUndone) {
  Cluster cluster{
      {.nodes = 1, .routers = 2, .replicas = 1, .shards = 2, .node_args = {"--max-memory", "128MiB"}}};
  make(cluster.router(1), "source", "k", twelve_mib);
  TcpClient connection{cluster.router(0).port()};
  begin_import(cluster.router(0), connection, "copy", exported(cluster.router(1), "source"));
  cluster.router(0).kill();
  HttpClient http = cluster.router(1).client();
  EXPECT_EQ(http.get(path_of("copy")).status, 404);
  EXPECT_TRUE(wait_until([&] { return http.put(path_of("copy"), twelve_mib).status == 201; }));
}

TEST(Transfer, ReadersOfEveryRouterMeetNoGapInAReplace) {
  Cluster cluster{{.routers = 2, .shards = 4}};
  make(cluster.router(0), "live", "k");
  std::atomic<int> reads = 0;
  const auto read = [&](const std::stop_token& stop, std::size_t router) {
    for (; !stop.stop_requested(); ++reads) ASSERT_TRUE(holds(cluster.router(router), "live", "k"));
  };
  HttpClient http = cluster.router(0).client();
  const std::string_view body = R"({"from":"next"})";
  {
    const std::jthread first{read, 0};
    const std::jthread second{read, 1};
    for (int round = 0; round < 6; ++round) {
      const std::string mark = fmt::format("round{}", round);
      make(cluster.router(1), "next", "k",
           fmt::format(R"({{"error_rate":1e-9,"partitions":{}}})", 1 + round % 3));
      ASSERT_EQ(cluster.router(1).client().post(path_of("next") + "/add", keys_of(mark)).status, 200);
      EXPECT_EQ(http.post(path_of("live") + "/replace", body, {{"If-Match", "\"0000000000000001\""}}).status,
                412);
      const Headers headers{{"If-Match", http.get(path_of("live")).headers["etag"]},
                            {"Idempotency-Key", mark}};
      const HttpReply reply = http.post(path_of("live") + "/replace", body, headers);
      ASSERT_EQ(reply.status, 200) << reply.body;
      // The counts of checks go on meanwhile.
      EXPECT_THAT(http.post(path_of("live") + "/replace", body, headers).body,
                  testing::StartsWith(reply.body.substr(0, reply.body.find("\"checks\""))));
      EXPECT_TRUE(holds(cluster.router(1), "live", mark));
      EXPECT_EQ(cluster.router(1).client().post(path_of("next") + "/add", keys_of("late")).status, 404);
    }
  }
  EXPECT_GT(reads, 0);
  EXPECT_EQ(http.post(path_of("live") + "/replace", body).status, 404);
  for (const char* bad :
       {"", "[]", R"({"from":"live"})", R"({"from":1})", R"({"from":""})", R"({"form":"a"})"}) {
    EXPECT_EQ(http.post(path_of("live") + "/replace", bad).status, 400) << bad;
  }
  EXPECT_EQ(http.post(path_of("unused") + "/replace", R"({"from":"live"})").status, 200);
  EXPECT_TRUE(holds(cluster.router(1), "unused", "k"));
}

TEST(Transfer, ClientCommandsSpeakHttpsAndSendAToken) {
  Args args = authority().server_args();
  args.insert(args.end(), {"--token", "a-token-of-some-length"});
  const Serve serve{args};
  HttpClient http = serve.client();
  http.use_token("a-token-of-some-length");
  ASSERT_EQ(http.put(path_of("a"), twelve_mib).status, 201);
  ASSERT_EQ(http.post(path_of("a") + "/add", keys_of("k")).status, 200);
  const TempDir folder;
  const std::string token = folder.path() / "token";
  const std::string file = folder.path() / "file";
  const std::string ca = authority().file();
  write_file(token, "a-token-of-some-length\r\n");
  EXPECT_THAT(run(serve, {"export", "a", file, "--token-file", token}).err, HasSubstr("--ca-file"));
  EXPECT_THAT(run(serve, {"export", "a", file, "--ca-file", ca}).err, HasSubstr("--token"));
  EXPECT_EQ(run(serve, {"export", "a", file, "--ca-file", ca, "--token-file", token}).code, 0);
  EXPECT_EQ(run(serve, {"import", "b", file, "--ca-file", ca, "--token-file", token}).code, 0);
  EXPECT_EQ(run(serve, {"cluster", "status", "--ca-file", ca, "--token-file", token}).code, 0);
}

}  // namespace
}  // namespace bloomery::test
