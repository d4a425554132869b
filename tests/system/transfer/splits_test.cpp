#include <fmt/format.h>
#include <gtest/gtest.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

constexpr int batch_keys = 10'000;

std::string batch_of(std::string_view family, int batch) {
  std::string keys = R"({"keys":[)";
  for (int key = 0; key < batch_keys; ++key)
    fmt::format_to(std::back_inserter(keys), "\"{}{}\",", family, batch * batch_keys + key);
  keys.back() = ']';
  return keys + '}';
}

struct SplittingCase {
  std::string type;
  std::string more_settings;
};

// The filter `live` takes keys, and so splits, all through each test.
class WhileSplitting : public testing::TestWithParam<SplittingCase> {
 protected:
  void SetUp() override {
    const std::string settings =
        fmt::format(R"({{"type":"{}"{}}})", GetParam().type, GetParam().more_settings);
    ASSERT_EQ(http.put("/v1/filters/live", settings).status, 201);
    adder = std::jthread{[this](const std::stop_token& stop) {
      for (HttpClient own = serve.client(); !stop.stop_requested(); ++added) {
        // No further than the test has use for, however slow the machine.
        while (added >= allowed && !stop.stop_requested())
          std::this_thread::sleep_for(std::chrono::milliseconds{1});
        const HttpReply reply = own.post("/v1/filters/live/add", batch_of("k", added));
        ASSERT_EQ(reply.status, 200) << reply.body;
      }
    }};
  }

  // The batches that are acknowledged by now. As many more are on their way.
  int let_grow() {
    const int wanted = allowed;
    EXPECT_TRUE(wait_until([&] { return added >= wanted; }));
    allowed += step;
    return wanted;
  }

  void expect_once(const std::string& name, std::string_view family, int batches) {
    const bool counts = GetParam().type == "counting";
    for (int batch = 0; batch < batches; ++batch) {
      const HttpReply reply = http.post(fmt::format("/v1/filters/{}/{}", name, counts ? "count" : "check"),
                                        batch_of(family, batch));
      ASSERT_EQ(reply.status, 200) << reply.body;
      const nlohmann::json answers = nlohmann::json::parse(reply.body).front();
      const nlohmann::json once = counts ? nlohmann::json(1) : nlohmann::json(true);
      ASSERT_EQ(std::count(answers.begin(), answers.end(), once), batch_keys) << name << ", batch " << batch;
    }
  }

  int partitions_of(const std::string& name) {
    const HttpReply reply = http.get("/v1/filters/" + name + "/partitions");
    return static_cast<int>(nlohmann::json::parse(reply.body).at("partitions").size());
  }

  int command(Args args) {
    args.insert(args.begin(), bloomery_binary);
    args.insert(args.end(), {"--url", serve.url()});
    const Process process{args};
    const int code = process.wait().value_or(-1);
    EXPECT_EQ(code, 0) << process.err();
    return code;
  }

  static constexpr int step = 6;
  const Serve serve{{"--split-at", "256KiB"}};
  HttpClient http = serve.client();
  std::atomic<int> added = 0;
  std::atomic<int> allowed = step;
  std::jthread adder;
};

TEST_P(WhileSplitting, ExportsAndBackupsHoldEveryEarlierKey) {
  const TempDir folder;
  for (int round = 0; round < 2; ++round) {
    const int batches = let_grow();
    const std::string copy = fmt::format("copy{}", round);
    ASSERT_EQ(command({"export", "live", folder.path() / copy}), 0);
    ASSERT_EQ(command({"import", copy, folder.path() / copy}), 0);
    expect_once(copy, "k", batches);
  }
  const int batches = let_grow();
  ASSERT_EQ(command({"backup", folder.path() / "all"}), 0);
  adder = {};
  ASSERT_EQ(command({"restore", folder.path() / "all", "live", "--overwrite"}), 0);
  expect_once("live", "k", batches);
  EXPECT_TRUE(wait_until([&] { return partitions_of("live") > 1; }));
}

TEST_P(WhileSplitting, AMergeFromItOrIntoItAddsEachKeyOnce) {
  if (GetParam().type == "rolling") GTEST_SKIP() << "rolling filters do not merge";
  const auto merge = [&](const std::string& into, std::string_view from) {
    const HttpReply reply =
        http.post("/v1/filters/" + into + "/merge", fmt::format(R"({{"from":"{}"}})", from));
    EXPECT_EQ(reply.status, 200) << reply.body;
  };
  for (const char* name : {"/v1/filters/union", "/v1/filters/other"})
    ASSERT_EQ(http.put(name, R"({"like":"live"})").status, 201);
  for (int batch = 0; batch < step; ++batch)
    ASSERT_EQ(http.post("/v1/filters/other/add", batch_of("o", batch)).status, 200);

  const int batches = let_grow();
  merge("union", "live");
  expect_once("union", "k", batches);
  EXPECT_TRUE(wait_until([&] { return partitions_of("union") > 1; }));

  let_grow();
  merge("live", "other");
  adder = {};
  expect_once("live", "o", step);
  expect_once("live", "k", added);
}

INSTANTIATE_TEST_SUITE_P(
    Types, WhileSplitting,
    testing::Values(SplittingCase{"bloom", R"(,"capacity":400000,"error_rate":1e-6,"partitions":1)"},
                    SplittingCase{"rolling", R"(,"window_seconds":3600,"capacity":50000,"error_rate":1e-6)"},
                    SplittingCase{"set"}, SplittingCase{"counting"}),
    [](const auto& test) { return test.param.type; });

}  // namespace
}  // namespace bloomery::test
