// Totals, sorted lists and the metrics of templates, against the real program.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/cli/shell.hpp"
#include "tests/router/resp/resp_client.hpp"

namespace bloomery::test {
namespace {

class UsageOfFilters : public testing::Test {
 protected:
  UsageOfFilters() {
    EXPECT_EQ(http.put("/v1/templates/u:", R"({"capacity":100,"error_rate":1e-6})").status, 201);
    EXPECT_EQ(http.put("/v1/templates/u:b%22", "{}").status, 201);
    EXPECT_EQ(http.post("/v1/filters/u:a/add", R"({"keys":["1","2"]})").status, 200);
    EXPECT_EQ(redis("BF.ADD u:b 1"), ":1\r\n");
    EXPECT_EQ(http.post("/v1/add", R"({"requests":[{"filter":"u:a","key":"3"}]})").status, 200);
    EXPECT_EQ(redis("BF.ADD other 1"), ":1\r\n");

    EXPECT_EQ(http.post("/v1/filters/u:b/check", R"({"keys":["1","x"]})").status, 200);
    EXPECT_EQ(redis("BF.EXISTS u:b x"), ":0\r\n");
    EXPECT_EQ(
        http.post("/v1/check", R"({"requests":[{"filter":"u:a","key":"1"},{"filter":"u:b","key":"1"}]})")
            .status,
        200);
  }

  nlohmann::json get(const std::string& path) {
    return nlohmann::json::parse(server.serve.client().get(path).body);
  }

  RespServe server{{"--threads", "1"}};
  HttpClient http = server.serve.client();
  RespClient redis = server.client();
};

TEST_F(UsageOfFilters, EveryPathCountsForItsFilterAndItsTemplateAndACleanRestartLosesNothing) {
  for (const auto& [series, value] : {std::pair{"checks_total", 5},
                                      {"hits_total", 3},
                                      {"adds_total", 4},
                                      {"filters_made_total", 2},
                                      {"filters", 2},
                                      {"keys", 4}}) {
    const std::string name = fmt::format(R"(template_{}{{template="u:"}})", series);
    EXPECT_TRUE(wait_until([&, wanted = value] { return metric(server.serve, name) == wanted; })) << name;
  }
  EXPECT_THAT(http.get("/metrics").body, testing::HasSubstr(R"(template_filters{template="u:b\""} 0)"));

  const nlohmann::json usage = get("/v1/usage?prefix=u:");
  EXPECT_EQ(usage.at("filters"), 2);
  EXPECT_EQ(usage.at("checks"), 5);
  EXPECT_EQ(usage.at("hits"), 3);
  EXPECT_EQ(server.serve.terminate(), 0);
  server.serve.restart();
  const nlohmann::json top = get("/v1/filters?prefix=u:&sort=Checks&limit=1");
  EXPECT_EQ(top.at("usage"), usage);
  EXPECT_EQ(top.at("filters"), nlohmann::json::array({get("/v1/filters/u:b")}));
}

TEST_F(UsageOfFilters, OnlyASortedListIsATable) {
  const Shell shell{server.serve.url()};
  EXPECT_EQ(shell.run("bloomery list --limit 2"), "other\nu:a\n");
  EXPECT_THAT(shell.run("bloomery list --prefix u: --sort count --limit 1"),
              testing::MatchesRegex(
                  "TYPE .* NAME\nbloom .* 3 +3% +1 +1 .*Z +u:a\ntotal .* 4 +5 +3 +.1 of 2 shown.\n"));
  EXPECT_THAT(shell.run("bloomery usage"), testing::ContainsRegex("^filters +3\ncount +5\n"));
  shell.expect_failure("bloomery list --sort size", 1, "use bytes, count, fill, checks or idle");
  EXPECT_EQ(http.get("/v1/filters?sort=bytes&after=a").status, 400);
}

}  // namespace
}  // namespace bloomery::test
