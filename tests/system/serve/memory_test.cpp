// What happens when memory is short. bench/peak_memory.py measures how much is resident.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"
#include "tests/system/serve/history.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;

const Args least{"--max-memory", "128MiB"};
const Args ample{"--max-memory", "1GiB"};

// The least limit leaves filters about 46 MiB.
constexpr std::string_view of_50_mib = R"({"capacity":4e7,"partitions":1})";
constexpr std::string_view of_50_mib_in_4_shards = R"({"capacity":4e7,"partitions":4})";
constexpr std::string_view next_layer_of_300_mib = R"({"capacity":5000,"expansion":32768,"seed":1})";

HttpReply send(const Daemon& server, std::string_view method, std::string_view path,
               std::string_view body = "") {
  return server.client().request(method, fmt::format("/v1/filters/{}", path), body);
}

HttpReply send_keys(const Daemon& server, std::string_view path, int count) {
  std::string keys;
  for (int key = 0; key < count; ++key) keys += fmt::format("{}\n", key);
  return server.client().post(fmt::format("/v1/filters/{}", path), keys, {{"Content-Type", "text/plain"}});
}

void make(const Daemon& server, const std::string& name, std::string_view settings, int keys = 100) {
  ASSERT_EQ(send(server, "PUT", name, settings).status, 201) << name;
  const HttpReply reply = send_keys(server, name + "/add", keys);
  ASSERT_EQ(reply.status, 200) << name << ": " << reply.body.substr(0, 300);
}

bool holds(const Daemon& server, const std::string& name, int keys = 100) {
  const HttpReply reply = send_keys(server, name + "/check", keys);
  EXPECT_EQ(reply.status, 200) << name << ": " << reply.body;
  return reply.status == 200 && reply.body.find("false") == std::string::npos;
}

void expect_refusal(const HttpReply& reply, int status, const std::string& cause) {
  EXPECT_EQ(reply.status, status) << reply.body.substr(0, 300);
  EXPECT_THAT(reply.body.substr(0, 400), HasSubstr(cause));
}

void restart_with(Daemon& server, const Args& args) {
  server.extra_args = args;
  server.restart();
}

bool has_scratch_files(const Daemon& server) {
  std::ifstream maps{fmt::format("/proc/{}/maps", server.process().pid())};
  for (std::string line; std::getline(maps, line);) {
    if (line.find(server.data()) != std::string::npos) return true;
  }
  return false;
}

TEST(Memory, WhatCouldNeverFitIsRefused) {
  const Serve serve{least};
  expect_refusal(send(serve, "PUT", "huge", of_50_mib), 507, "--max-memory");
  EXPECT_EQ(send(serve, "GET", "huge").status, 404);
  make(serve, "f", "{}");
  expect_refusal(send_keys(serve, "f/check", 400'000), 413, "smaller batches");
  EXPECT_EQ(send_keys(serve, "f/check", 100'000).status, 200);
}

TEST(Memory, ALimitThatCannotBeKeptIsRefused) {
  const TempDir data;
  for (const auto& [limit, cause] : {std::pair{"64MiB", "less than 128MiB"}, {"128MiB", "use 4 threads"}}) {
    const Process serve{{bloomery_binary, "serve", "--listen", FreePort{}.address(), "--data", data.path(),
                         "--threads", "5", "--max-memory", limit}};
    EXPECT_EQ(serve.wait(10s), 2);
    EXPECT_THAT(serve.err(), HasSubstr(cause));
  }
}

TEST(Memory, AFilterGrowsByASmallerLayerWhichIsExportedButMergesOnlyWithItsLike) {
  Serve serve{least};
  make(serve, "f", next_layer_of_300_mib, 5100);
  restart_with(serve, ample);
  ASSERT_EQ(send(serve, "PUT", "copy/import", send(serve, "GET", "f/export").body).status, 201);
  EXPECT_EQ(send(serve, "POST", "copy/merge", R"({"from":"f"})").status, 200);
  EXPECT_TRUE(holds(serve, "copy", 5100));
  make(serve, "usual", next_layer_of_300_mib, 5100);
  expect_refusal(send(serve, "POST", "usual/merge", R"({"from":"f"})"), 409, "layers of different sizes");
}

TEST(Memory, AfterTheLimitIsLoweredWhatFitsIsServedAndTheRestKeepsItsKeysOrIsDropped) {
  Serve serve{ample};
  make(serve, "small", "{}");
  make(serve, "big", of_50_mib);
  make(serve, "wide", of_50_mib_in_4_shards);
  const auto expect_only_small = [&] {
    EXPECT_TRUE(holds(serve, "small"));
    for (const char* path : {"big/check", "big/add", "wide/check"}) {
      expect_refusal(send_keys(serve, path, 100), 507, "raise the limit, or drop it");
    }
    EXPECT_THAT(serve.client().get("/v1/filters").body, testing::ContainsRegex("big.*small.*wide"));
  };
  restart_with(serve, least);
  EXPECT_TRUE(has_scratch_files(serve)) << "their keys are only in the log";
  expect_only_small();
  ASSERT_TRUE(wait_until([&] { return !has_scratch_files(serve); }));
  expect_only_small();

  restart_with(serve, ample);
  EXPECT_TRUE(holds(serve, "big") && holds(serve, "wide"));

  restart_with(serve, least);
  EXPECT_EQ(send(serve, "DELETE", "big").status, 204);
  EXPECT_EQ(send(serve, "DELETE", "wide").status, 204);
  make(serve, "big", "{}");
  serve.restart();
  EXPECT_TRUE(holds(serve, "big") && holds(serve, "small"));
  EXPECT_EQ(send(serve, "GET", "wide").status, 404);
}

TEST(Memory, ASetThatNoLongerFitsKeepsItsKeys) {
  Serve serve{ample};
  HttpClient http = serve.client();
  make(serve, "small", R"({"type":"set"})");
  make(serve, "big", R"({"type":"set"})");
  // Each line begins with its batch's letter, so a batch costs no formatting.
  constexpr int batch_keys = 500'000;
  std::string lines;
  for (int key = 0; key < batch_keys; ++key) lines += fmt::format("A{:06}\n", key);
  std::uint64_t count = 100;
  for (; described(http, "big", "bytes") < 48 << 20; count += batch_keys) {
    ASSERT_EQ(http.post("/v1/filters/big/add", lines, {{"Content-Type", "text/plain"}}).status, 200);
    for (std::size_t at = 0; at < lines.size(); at += 8) ++lines[at];
  }

  restart_with(serve, least);
  for (const char* path : {"big/check", "big/add", "big/remove"}) {
    expect_refusal(send_keys(serve, path, 100), 507, "raise the limit, or drop it");
  }
  EXPECT_EQ(send_keys(serve, "small/add", 50'000).status, 200);
  EXPECT_TRUE(holds(serve, "small", 50'000));

  restart_with(serve, ample);
  EXPECT_TRUE(holds(serve, "big"));
  EXPECT_EQ(described(http, "big", "count"), count);
}

TEST(Memory, AFollowerWithASmallerLimitKeepsUpAndBoundsWhatIsMadeLater) {
  Cluster cluster{{.shards = 1}};
  const ClusterRouter& router = cluster.router();
  make(router, "small", "{}");
  make(router, "big", of_50_mib);
  std::vector<ClusterNode*> followers;
  for (ClusterNode& node : cluster.nodes()) {
    if (&node != &cluster.leader_of(0)) followers.push_back(&node);
  }
  followers[0]->kill();
  make(router, "missed", of_50_mib);
  restart_with(*followers[0], least);
  cluster.wait_until_healthy();

  // Now no write commits without it.
  followers[1]->kill();
  EXPECT_EQ(send_keys(router, "big/add", 200).status, 200);
  EXPECT_EQ(send_keys(router, "small/add", 200).status, 200);
  expect_refusal(send(router, "PUT", "another", of_50_mib), 507, "on node " + followers[0]->name());
  make(router, "grown", next_layer_of_300_mib, 5100);
  EXPECT_EQ(send(router, "DELETE", "missed").status, 204);

  followers[1]->restart();
  cluster.wait_until_healthy();
  EXPECT_THAT(router.client().post("/v1/cluster/verify", "").body, HasSubstr(R"("consistent":true)"));
  EXPECT_TRUE(holds(router, "big", 200) && holds(router, "grown", 5100));
}

TEST(Memory, WhatTheSystemRefusesIsNeverLogged) {
  Serve serve{ample};
  make(serve, "f", "{}");
  rlim_t pages = 0;
  std::ifstream{fmt::format("/proc/{}/statm", serve.process().pid())} >> pages;
  const rlim_t bytes = pages * static_cast<rlim_t>(getpagesize()) + (200 << 20);
  const rlimit limit{bytes, bytes};
  ASSERT_EQ(prlimit(serve.process().pid(), RLIMIT_AS, &limit, nullptr), 0);

  expect_refusal(send(serve, "PUT", "big", R"({"capacity":3e8,"partitions":1})"), 507, "the system refuses");
  expect_refusal(send(serve, "PUT", "wide", R"({"capacity":3e8})"), 507, "the system refuses");
  make(serve, "grown", next_layer_of_300_mib, 5100);
  serve.restart();
  EXPECT_TRUE(holds(serve, "f") && holds(serve, "grown", 5100));
  EXPECT_EQ(send(serve, "GET", "big").status, 404);
  EXPECT_EQ(send(serve, "GET", "wide").status, 404);
}

}  // namespace
}  // namespace bloomery::test
