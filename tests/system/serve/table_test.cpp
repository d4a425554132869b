// Sets, and counting filters with the settings that a user gets by default.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "tests/support/serve.hpp"
#include "tests/support/wait.hpp"
#include "tests/system/serve/history.hpp"

namespace bloomery::test {
namespace {

const Headers as_lines{{"Content-Type", "text/plain"}};

class Tables : public testing::TestWithParam<std::string> {
 protected:
  void create(std::string_view more_settings = "") {
    const HttpReply reply =
        http.put("/v1/filters/f", fmt::format(R"({{"type":"{}"{}}})", GetParam(), more_settings));
    ASSERT_EQ(reply.status, 201) << reply.body;
  }

  // Sends each of those keys that many times, and returns how many answers are `true`.
  std::ptrdiff_t trues(std::string_view verb, int first, int end, int times = 1) {
    std::string lines;
    for (int line = 0; line < (end - first) * times; ++line)
      lines += std::to_string(first + line / times) + '\n';
    const HttpReply reply = http.post(fmt::format("/v1/filters/f/{}", verb), lines, as_lines);
    EXPECT_EQ(reply.status, 200) << verb << ": " << reply.body.substr(0, 300);
    return std::ranges::count(reply.body.substr(reply.body.find('[') + 1), 't');
  }

  std::uint64_t count() { return described(http, "f", "count"); }
  std::uint64_t bytes() { return described(http, "f", "bytes"); }

  std::uint64_t memory_in_use() {
    constexpr std::string_view label = "\nbloomery_filter_memory_bytes ";
    const std::string metrics = http.get("/metrics").body;
    return static_cast<std::uint64_t>(std::stod(metrics.substr(metrics.find(label) + label.size())));
  }

  // Two of these do not fit together, so the second one drives idle filters out of memory.
  void crowd_out() {
    const std::initializer_list<const char*> paths{"/v1/filters/one", "/v1/filters/two"};
    for (const char* path : paths)
      ASSERT_EQ(http.put(path, R"({"capacity":2.5e7,"partitions":1})").status, 201);
    for (const char* path : paths) ASSERT_EQ(http.del(path).status, 204);
  }

  Serve server{{"--threads", "1", "--max-memory", "128MiB"}};
  HttpClient http = server.client();
};

INSTANTIATE_TEST_SUITE_P(, Tables, testing::Values("set", "counting"),
                         [](const auto& type) { return type.param; });

TEST_P(Tables, RemovesOfKeysThatWereNeverAddedTakeNoOthers) {
  create();
  ASSERT_EQ(trues("add", 0, 100'000), 100'000);
  EXPECT_EQ(trues("remove", 100'000, 110'000), 0);
  EXPECT_EQ(trues("check", 0, 100'000), 100'000);
  EXPECT_EQ(count(), 100'000);
}

TEST_P(Tables, ABatchOfRemovesThatIsSentTwiceTakesNoOtherKeys) {
  create();
  ASSERT_EQ(trues("add", 0, 100'000), 100'000);
  EXPECT_EQ(trues("remove", 0, 10'000), 10'000);
  EXPECT_EQ(trues("remove", 0, 10'000), 0);
  EXPECT_EQ(trues("check", 0, 10'000), 0);
  EXPECT_EQ(trues("check", 10'000, 100'000), 90'000);
}

TEST_P(Tables, KeysThatWereAddedOftenLeaveNothingBehind) {
  create();
  for (int first = 0; first < 15'000; first += 5000) {
    ASSERT_EQ(trues("add", first, first + 5000, 20), 5000);
    ASSERT_EQ(trues("remove", first, first + 5000, 20), GetParam() == "set" ? 5000 : 100'000);
  }
  EXPECT_EQ(count(), 0);
  ASSERT_EQ(trues("add", 100'000, 200'000), 100'000);
  EXPECT_EQ(trues("check", 0, 100'000), 0);
}

TEST_P(Tables, AKeyThatCameAndWentFifteenTimesTakesNoCapacity) {
  create(R"(,"capacity":15,"grow":false)");
  ASSERT_EQ(trues("add", 0, 1, 15), 1);
  trues("remove", 0, 1, 15);
  EXPECT_EQ(trues("check", 0, 1), 0);
  EXPECT_EQ(trues("add", 1, 16), 15);
  EXPECT_EQ(trues("add", 1, 16), 0) << "a repeat needs no room";
  EXPECT_THAT(http.post("/v1/filters/f/add", R"({"key":"one more"})").body,
              testing::HasSubstr("filter_full"));
}

TEST_P(Tables, GrowPastTheirCapacityAndGiveTheMemoryBack) {
  constexpr int batch = 100'000;
  constexpr int keys = 4 * batch;
  create();
  const std::uint64_t empty = bytes();
  for (int first = 0; first < keys; first += batch) ASSERT_EQ(trues("add", first, first + batch), batch);
  EXPECT_EQ(trues("check", keys, keys + batch), 0);
  const std::uint64_t full = bytes();
  EXPECT_LT(full, 9 * keys);
  EXPECT_GE(memory_in_use(), full);

  for (int first = batch; first < keys; first += batch)
    ASSERT_EQ(trues("remove", first, first + batch), batch);
  EXPECT_LT(bytes(), full / 2);
  EXPECT_LT(memory_in_use(), full / 2);
  ASSERT_EQ(trues("remove", 0, batch), batch);
  EXPECT_EQ(bytes(), empty);
}

TEST_P(Tables, TenKeysTakeUnderAKibibyteHoweverOftenOneIsAdded) {
  create();
  ASSERT_EQ(trues("add", 0, 10), 10);
  EXPECT_LT(bytes(), 1024);
  for (int batch = 0; batch < 10; ++batch) ASSERT_EQ(trues("add", 0, 1, 100'000), 0);
  server.restart();
  EXPECT_EQ(count(), GetParam() == "set" ? 10 : 1'000'010);
  EXPECT_LT(bytes(), 1024);
}

TEST_P(Tables, AgreeWithAMultisetAcrossGrowthCrashesAndEviction) {
  History history{server, GetParam(), 2, 1};
  const auto go_cold = [&] {
    const std::uint64_t bytes = history.bytes();
    EXPECT_TRUE(wait_until([&] {
      crowd_out();
      return memory_in_use() < bytes;
    }));
  };
  history.drift_to(20'000, [&] { server.restart(); });
  go_cold();
  history.drift_to(45'000);
  history.verify();
  go_cold();
  history.drift_to(15'000, [&] { server.restart(); });
  go_cold();
  server.restart();
  history.verify();
  history.drift_to(500, [&] { server.restart(); });
  history.verify();
  history.drift_to(12'000);
  ASSERT_EQ(server.terminate(), 0);
  server.restart();
  history.verify();
}

// R22. Two filters that are merged into each other in turn have counts that rise as Fibonacci's numbers do.
TEST(CountedHashes, RefuseAMergeThatWouldPassTheTopCountBeforeAnythingChanges) {
  const Serve server;
  HttpClient http = server.client();
  std::string into = "a";
  std::string from = "b";
  ASSERT_EQ(http.put("/v1/filters/b", R"({"type":"counting","partitions":8,"seed":4})").status, 201);
  ASSERT_EQ(http.put("/v1/filters/a", R"({"like":"b"})").status, 201);
  for (int round = 0; round < 60; ++round, std::swap(into, from)) {
    const std::string key = fmt::format("key-{}", round);
    ASSERT_EQ(http.post(fmt::format("/v1/filters/{}/add", from), key, as_lines).status, 200);
    const std::uint64_t before = described(http, into, "count");
    const HttpReply reply =
        http.post(fmt::format("/v1/filters/{}/merge", into), fmt::format(R"({{"from":"{}"}})", from));
    if (reply.status == 200) continue;
    EXPECT_THAT(reply.body,
                testing::AllOf(testing::HasSubstr("filter_full"), testing::HasSubstr("4294967295")));
    EXPECT_EQ(described(http, into, "count"), before);
    return;
  }
  FAIL() << "no merge was refused";
}

TEST(Fingerprints, TakeAThirdOfTheMemoryOfCountersAndHoldTheirRate) {
  constexpr int keys = 100'000;
  const Serve server;
  HttpClient http = server.client();
  std::string added;
  std::string others;
  for (int key = 0; key < keys; ++key) {
    added += fmt::format("{}\n", key);
    others += fmt::format("other-{}\n", key);
  }
  for (const std::string layout : {"fingerprints", "counters"}) {
    const std::string path = "/v1/filters/" + layout;
    ASSERT_EQ(http.put(path, fmt::format(R"({{"type":"counting","layout":"{}","seed":1}})", layout)).status,
              201);
    ASSERT_EQ(http.post(path + "/add", added, as_lines).status, 200);
  }
  EXPECT_LT(described(http, "fingerprints", "bytes"), described(http, "counters", "bytes") / 3);
  const HttpReply checked = http.post("/v1/filters/fingerprints/check", others, as_lines);
  ASSERT_EQ(checked.status, 200);
  EXPECT_LT(std::ranges::count(checked.body, 'u'), keys * 11 / 1000) << "the `u` of each `true`";
}

}  // namespace
}  // namespace bloomery::test
