#include "common/metrics/metrics.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <regex>
#include <set>
#include <sstream>

#include "tests/support/cluster.hpp"
#include "tests/support/serve.hpp"

namespace bloomery::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::filesystem::path source = BLOOMERY_SOURCE;

std::string text_of(const std::filesystem::path& file) {
  std::ostringstream text;
  text << std::ifstream{file}.rdbuf();
  return text.str();
}

std::set<std::string> all_of(const std::string& text, const std::string& pattern) {
  const std::regex wanted{pattern};
  return {std::sregex_token_iterator{text.begin(), text.end(), wanted, 1}, std::sregex_token_iterator{}};
}

void expect_success(const Args& command) {
  const Process process{command};
  EXPECT_EQ(process.wait(), 0);
}

std::string checked_metrics(const Daemon& daemon) {
  HttpReply reply = daemon.client().get("/metrics");
  EXPECT_EQ(reply.status, 200);
  EXPECT_EQ(reply.headers["content-type"], metrics::content_type);
  const TempDir folder;
  std::ofstream{folder.path() / "metrics"} << reply.body;
  expect_success({"sh", "-c", R"(promtool check metrics <"$0")", folder.path() / "metrics"});
  return reply.body;
}

void use(HttpClient client) {
  ASSERT_EQ(client.put("/v1/filters/private", "").status, 201);
  ASSERT_EQ(client.post("/v1/filters/private/add", R"({"keys":["a","b","a"]})").status, 200);
  ASSERT_EQ(client.post("/v1/filters/private/check", R"({"key":"a"})").status, 200);
  ASSERT_EQ(client.post("/v1/filters/private2/check", R"({"key":"a"})").status, 404);
  ASSERT_EQ(client.request("PRIVATE", "/private").status, 404);
}

TEST(Metrics, InstrumentsOfOneSeriesAreJoinedAndCountsOutlastThem) {
  constexpr metrics::Family counted{"counted_total", metrics::Kind::counter, "."};
  constexpr metrics::Family level{"level", metrics::Kind::gauge, "."};
  constexpr metrics::Family peak{"peak", metrics::Kind::highest, "."};
  metrics::Counter{counted, {{"a", "b"}}}.add(2);
  metrics::Gauge{level}.set(100);
  metrics::Counter counter{counted, {{"a", "b"}}};
  counter.add(1'000'000'000'000);
  std::array gauges{metrics::Gauge{level}, metrics::Gauge{level}, metrics::Gauge{peak}, metrics::Gauge{peak}};
  for (int value = 0; metrics::Gauge & gauge : gauges) gauge.set(++value);
  EXPECT_THAT(metrics::render(), AllOf(HasSubstr("\ncounted_total{a=\"b\"} 1000000000002\n"),
                                       HasSubstr("\nlevel 3\n"), HasSubstr("\npeak 4\n")));
}

TEST(Metrics, ABucketHoldsAllUpToItsEnd) {
  metrics::Histogram histogram{{"took", metrics::Kind::histogram, "."}};
  for (const Duration elapsed : {Duration{250ms}, Duration{500ms}, Duration{1min}})
    histogram.observe(elapsed);
  const std::string text = metrics::render();
  for (const auto* line :
       {R"(took_bucket{le="0.1"} 0)", R"(took_bucket{le="0.25"} 1)", R"(took_bucket{le="10"} 2)",
        R"(took_bucket{le="+Inf"} 3)", "took_sum 60.75", "took_count 3"}) {
    EXPECT_THAT(text, HasSubstr(line));
  }
}

TEST(Metrics, ServeCountsRequestsAndKeysAndShowsNoWordOfItsUsers) {
  const Serve serve;
  ASSERT_TRUE(wait_until([&] {
    return serve.client().get("/metrics").body.find("\nbloomery_cluster_healthy 1\n") != std::string::npos;
  }));
  use(serve.client());
  const std::string text = checked_metrics(serve);
  for (const std::string line :
       {R"(http_requests_total{method="POST",route="/v1/filters/{name}/check",status="200"} 1)",
        R"(http_requests_total{method="POST",route="/v1/filters/{name}/check",status="404"} 1)",
        R"(http_requests_total{method="other",route="other",status="404"} 1)",
        R"(http_request_duration_seconds_count{method="POST",route="/v1/filters/{name}/check"} 2)",
        R"(keys_total{operation="add",answer="true"} 2)", R"(keys_total{operation="add",answer="false"} 1)",
        R"(keys_total{operation="check",answer="true"} 1)", "under_replicated_shards 0",
        "leaderless_shards 0"}) {
    EXPECT_THAT(text, HasSubstr("\nbloomery_" + line + "\n"));
  }
  EXPECT_THAT(text, Not(testing::ContainsRegex("private|PRIVATE")));
}

TEST(Metrics, AClusterShowsWhatTheDocsAndAlertsNameAndTheLossOfANode) {
  Cluster cluster{{.shards = 4}};
  use(cluster.router().client());
  ASSERT_EQ(cluster.router().client().put("/v1/templates/t", "{}").status, 201);
  ASSERT_TRUE(wait_until([&] {
    const std::string now = cluster.router().client().get("/metrics").body;
    return now.find("\nbloomery_cluster_healthy 1\n") != now.npos &&
           now.find("\nbloomery_template_filters{") != now.npos;
  }));
  const std::string text = checked_metrics(cluster.router()) + checked_metrics(cluster.node(0));
  EXPECT_THAT(text, HasSubstr("\nbloomery_under_replicated_shards 0\n"));

  const auto shown = all_of(text, R"(# TYPE (\w+))");
  const std::string docs = text_of(source / "docs/monitoring.md");
  const std::string alerts = text_of(source / "deploy/prometheus/alerts.yml");
  EXPECT_EQ(all_of(docs, R"(\n\| `(bloomery_\w+)`)"), shown);
  EXPECT_THAT(all_of(alerts, R"((bloomery_\w+?)(_bucket)?\b)"), testing::IsSubsetOf(shown));

  cluster.node(2).kill();
  EXPECT_TRUE(wait_until([&] {
    const std::string now = cluster.router().client().get("/metrics").body;
    return now.find("\nbloomery_under_replicated_shards 4\n") != now.npos &&
           now.find("\nbloomery_cluster_nodes{state=\"down\"} 1\n") != now.npos;
  }));
}

TEST(Metrics, EveryAlertIsDocumentedAndPassesItsCases) {
  const std::filesystem::path folder = source / "deploy/prometheus";
  const auto alerts = all_of(text_of(folder / "alerts.yml"), R"(alert: (\w+))");
  EXPECT_THAT(alerts, Not(testing::IsEmpty()));
  EXPECT_EQ(all_of(text_of(source / "docs/monitoring.md"), R"(\n\| `(Bloomery\w+)`)"), alerts);
  EXPECT_EQ(all_of(text_of(folder / "alerts_test.yml"), R"(alertname="(\w+))"), alerts);
  expect_success({"promtool", "test", "rules", folder / "alerts_test.yml"});
}

}  // namespace
}  // namespace bloomery::test
