// Each test starts real servers, and leaves the rest to a script beside this file.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>

#include "router/http/front.hpp"
#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

const std::string full_token = "the-token-that-may-do-all";
const std::string read_token = "the-token-that-may-only-read";
const Args token_args{"--token", full_token, "--read-token", read_token};

void expect_script_passes(const std::string& script, const Daemon& server, Args environment = {}) {
  Process install{{CONSOLE_TESTS "/install.sh"}};
  ASSERT_EQ(install.wait(2min), 0);

  environment.insert(environment.end(),
                     {"SERVER_URL=" + server.url(), fmt::format("SERVER_PID={}", server.process().pid()),
                      "FULL_TOKEN=" + full_token, "READ_TOKEN=" + read_token});
  Process node{{"node", "--test-reporter=spec", CONSOLE_TESTS "/" + script}, environment};
  EXPECT_EQ(node.wait(4min), 0);
}

Args node_pids(Cluster& cluster) {
  Args variables;
  for (std::size_t node = 0; node < 3; ++node) {
    variables.push_back(fmt::format("PID_OF_n{}={}", node, cluster.node(node).process().pid()));
  }
  return variables;
}

// A line for each route: method|path|rights|parameters.
std::string route_lines() {
  std::string lines;
  for (const api::Route& route : api::routes()) {
    lines += fmt::format("{}|{}|{}|{}\n", route.method, route.path, fmt::join(names_of(route.needs), ","),
                         route.parameters);
  }
  return lines;
}

TEST(Console, ListsCreatesFillsAndDropsFilters) { expect_script_passes("filters_test.js", Serve{}); }

TEST(Console, CoversEachTypeAndTheLifeCycle) { expect_script_passes("life_cycle_test.js", Serve{}); }

TEST(Console, ManagesManyFiltersAsOne) { expect_script_passes("many_filters_test.js", Serve{}); }

TEST(Console, ShowsRebuildsAndAsksBeforeAShrink) { expect_script_passes("rebuilds_test.js", Serve{}); }

TEST(Console, DoesNoHarmByMishap) { expect_script_passes("mishaps_test.js", Serve{}); }

TEST(Console, SizesAFilter) { expect_script_passes("sizing_test.js", Serve{}); }

TEST(Console, AsksForAToken) { expect_script_passes("token_test.js", Serve{token_args}); }

TEST(Console, ShowsWhereAFilterLies) {
  Cluster cluster{{.nodes = 4, .node_args = {"--split-at=256KiB"}}};
  expect_script_passes("partitions_test.js", cluster.router());
}

TEST(Console, ShowsAFailover) {
  Cluster cluster{{.nodes = 3, .routers = 1}};
  expect_script_passes("cluster_test.js", cluster.router(), node_pids(cluster));
}

TEST(OpenApi, DescribesExactlyTheRouteTable) {
  expect_script_passes("openapi_routes_test.js", Serve{},
                       {"ROUTES=" + route_lines(), "VERSION=" PROJECT_VERSION});
}

TEST(OpenApi, DescribesRealReplies) {
  Args router_args = token_args;
  router_args.insert(router_args.end(), {"--request-timeout", "5s"});
  Cluster cluster{
      {.nodes = 4, .node_args = {"--max-memory", "256MiB"}, .router_args = router_args, .token = full_token}};
  expect_script_passes("openapi_replies_test.js", cluster.router(), node_pids(cluster));
}

}  // namespace
}  // namespace bloomery::test
