#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <initializer_list>

#include "tests/system/faults/workload.hpp"

namespace bloomery::test {

// Router 0 outwaits a busy machine. Router 1 gives up once a shard that can serve would have elected a
// leader.
class RestoreStory : public testing::Test {
 protected:
  explicit RestoreStory(int nodes = 3, int replicas = 3)
      : cluster{{.nodes = nodes,
                 .routers = 0,
                 .replicas = replicas,
                 .shards = 8,
                 .node_args = {"--threads=1", "--log-level=debug"},
                 .router_args = {"--threads=1"}}} {
    cluster.add_router({"--request-timeout=50s"});
    cluster.add_router({"--request-timeout=3s"});
    cluster.wait_until_healthy();
    create_keys(cluster.router());
  }

  HttpClient http() { return cluster.router().client(); }
  void add(std::string_view prefix) { ASSERT_EQ(trues(http().post(add_path, keys(prefix, 0, 200))), 200); }
  std::size_t found(std::string_view prefix) { return trues(http().post(check_path, keys(prefix, 0, 200))); }
  int status_of_check() { return cluster.router(1).client().post(check_path, keys("new", 0, 200)).status; }

  void kill(std::initializer_list<std::size_t> nodes) {
    for (const std::size_t node : nodes) cluster.node(node).process().signal(SIGKILL);
    for (const std::size_t node : nodes) cluster.node(node).kill();
  }

  void start(std::initializer_list<std::size_t> nodes) {
    for (const std::size_t node : nodes) cluster.node(node).start();
    for (const std::size_t node : nodes) cluster.node(node).wait_until_ready();
  }

  // Stops the node to copy its directory, and starts it again.
  void back_up(std::size_t node) {
    ASSERT_EQ(cluster.node(node).terminate(), 0);
    std::filesystem::copy(cluster.node(node).data(), backups.path() / std::to_string(node),
                          std::filesystem::copy_options::recursive);
    start({node});
    cluster.wait_until_healthy();
  }

  void restore(std::size_t node, const std::filesystem::path& part = {}) {
    std::filesystem::remove_all(cluster.node(node).data() / part);
    std::filesystem::copy(backups.path() / std::to_string(node) / part, cluster.node(node).data() / part,
                          std::filesystem::copy_options::recursive);
  }

  void expect_recover(Args flags, int code, const std::string& pattern) {
    flags.insert(flags.begin(), "recover");
    const Printed printed = operate(cluster, flags);
    EXPECT_EQ(printed.code, code) << printed.text;
    EXPECT_THAT(printed.text, testing::ContainsRegex(pattern));
  }

  bool marked(const std::string& filter) {
    const HttpReply reply = http().get("/v1/filters/" + filter);
    EXPECT_EQ(reply.status, 200) << filter << ": " << reply.body;
    return reply.body.find(R"("lost_keys_at":")") != std::string::npos;
  }

  Cluster cluster;
  TempDir backups;
};

}  // namespace bloomery::test
