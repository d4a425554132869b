#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/simulation/simulation.hpp"

// More filters than fit in memory.
namespace bloomery::sim {
namespace {

constexpr std::uint64_t small_memory = 128 * limits::kib;
constexpr int crowd = 300;  // of 1,000 keys each, which is six times too many

class Crowd : public testing::Test {
 protected:
  Crowd() { cluster.heal(); }

  template <class Outcome, class Request>
  Outcome ask(Request request) {
    std::optional<Outcome> outcome;
    cluster.router(0).ask(
        [&](Router& router) { request(router, [&](Outcome given) { outcome = std::move(given); }); });
    require(cluster.world.run_until([&] { return outcome.has_value(); }, 30s),
            "a request was never answered");
    return *std::move(outcome);
  }

  Result<Creation> create(const std::string& name, const Settings& settings) {
    return ask<Result<Creation>>([&](auto& router, auto done) {
      router.catalog().create(name, settings, test::writer(router), done);
    });
  }

  KeyResult add(const std::string& name, const std::vector<std::string_view>& keys, RetryId id = {}) {
    return ask<KeyResult>(
        [&](auto& router, auto done) { test::write_keys<request::Add>(router, name, keys, id, done); });
  }

  // Each filter's one key is its name.
  bool holds_key(const std::string& name) {
    const std::vector<std::string_view> keys{name};
    const auto answers = ask<Result<std::vector<filter::Answer>>>(
        [&](auto& router, auto done) { test::check_keys(router, name, keys, done); });
    return answers.value().at(0) == filter::Answer::yes;
  }

  std::set<std::string> gather(const std::string& prefix, int filters, const Settings& settings = small) {
    std::set<std::string> names;
    for (int number = 0; number < filters; ++number) {
      const std::string& name = *names.insert(fmt::format("{}{:03}", prefix, number)).first;
      EXPECT_TRUE(create(name, settings)) << name;
      EXPECT_FALSE(add(name, {name}).error) << name;
      // Its creation is remembered for a while, and that cannot leave memory.
      cluster.world.run_for(50ms);
    }
    return names;
  }

  std::vector<std::string> list(const std::string& prefix) {
    std::vector<std::string> names;
    for (bool more = true; more;) {
      const std::string after = names.empty() ? "" : names.back();
      const FilterPage page = ask<Result<FilterPage>>([&](auto& router, auto done) {
                                router.lists().list({prefix, after, 7}, test::writer(router), done);
                              }).value();
      for (const Descriptor& filter : page.filters) names.push_back(filter.name);
      more = page.more;
    }
    return names;
  }

  std::vector<std::string> scan() {
    std::vector<std::string> names;
    std::uint64_t cursor = 0;
    do {
      const NamePage page = ask<Result<NamePage>>([&](auto& router, auto done) {
                              router.lists().scan(cursor, 7, test::writer(router), done);
                            }).value();
      names.insert(names.end(), page.names.begin(), page.names.end());
      cursor = page.next;
    } while (cursor != 0);
    std::ranges::sort(names);
    return names;
  }

  std::uint64_t count() {
    return ask<Result<std::uint64_t>>(
               [](auto& router, auto done) { router.lists().count(test::writer(router), done); })
        .value();
  }

  void cut_power() {
    for (const NodeId id : cluster.members()) cluster.node(id).crash();
    cluster.heal();
  }

  static constexpr filter::Goal small_goal{.capacity = 1000, .error_rate = 0.01};
  static inline const Settings small{.goal = small_goal};
  Simulation cluster{{.shards = 2, .request_timeout = 4s, .memory_bytes = small_memory}};
};

TEST_F(Crowd, ADroppedFiltersNameLeavesEveryDisk) {
  const auto on_disk = [this] {
    std::string bytes;
    for (const NodeId node : cluster.members()) {
      const Drive::Image image = cluster.node(node).disk().copy();
      for (const auto& [name, file] : image.files) bytes += file;
      for (const auto& [name, database] : image.databases) {
        for (const auto& [key, value] : database) bytes += key + *value;
      }
    }
    return bytes.find("private000") != std::string::npos;
  };
  gather("private", 1);
  ASSERT_TRUE(ask<Result<void>>(
      [&](auto& router, auto done) { router.catalog().drop("private000", test::writer(router), done); }));
  ASSERT_TRUE(on_disk());
  cluster.world.run_for(130s);
  EXPECT_FALSE(on_disk());
}

TEST_F(Crowd, KeepsEveryKeyThroughAPowerCutAndOnANewNode) {
  const std::set<std::string> names = gather("f", crowd);
  for (const NodeId id : cluster.members()) EXPECT_LE(cluster.node(id).memory().used(), small_memory);
  EXPECT_GT(cluster.world.tally["cold: fetched by a follower"], 0);
  cut_power();
  for (const NodeId id : {1, 2, 3}) {
    cluster.replace(id);
    cluster.heal();
  }
  for (const std::string& name : names) ASSERT_TRUE(holds_key(name)) << name;
}

TEST_F(Crowd, IsListedScannedAndCountedWithoutWhatWasJustDropped) {
  std::set<std::string> names = gather("f", crowd);
  for (int number = 0; number < 40; ++number) {
    const std::string name = fmt::format("f{:03}", number);
    ASSERT_TRUE(ask<Result<void>>(
        [&](auto& router, auto done) { router.catalog().drop(name, test::writer(router), done); }));
    names.erase(name);
  }
  EXPECT_THAT(list(""), testing::ElementsAreArray(names));
  EXPECT_THAT(list("f1"), testing::SizeIs(100));
  EXPECT_THAT(scan(), testing::ElementsAreArray(names));
  EXPECT_EQ(count(), names.size());
  EXPECT_GT(cluster.world.tally["cold: listed"], 0);
  EXPECT_FALSE(create("f050", small).value().created);
}

TEST_F(Crowd, ExpiresAndRotatesWhileItIsCold) {
  Settings rolling{
      .goal = {
          .capacity = 100, .error_rate = 0.01, .kind_id = filter::KindId::rolling, .window_seconds = 60}};
  const std::set<std::string> windows = gather("r", 20, rolling);
  gather("e", 20, {.goal = small_goal, .ttl = 60s});
  gather("f", crowd);
  cut_power();
  EXPECT_EQ(count(), crowd + 40);
  cluster.world.run_for(65s);
  EXPECT_EQ(count(), crowd + 20);
  EXPECT_GT(cluster.world.tally["cold: schedule read"], 0);
  for (const std::string& name : windows) EXPECT_FALSE(holds_key(name)) << name;
}

TEST_F(Crowd, RemembersTheReplyOfAColdFilter) {
  const FilterId filter = create("first", small).value().description.descriptor.id;
  const RetryId id{{1, 2}};
  EXPECT_THAT(add("first", {"key"}, id).answers, testing::ElementsAre(filter::Answer::yes));
  gather("f", crowd);
  for (const NodeId node : cluster.members()) {
    ASSERT_FALSE(cluster.node(node).host()->shard(home_shard("first", 2)).state().knows(filter));
  }
  EXPECT_THAT(add("first", {"key"}, id).answers, testing::ElementsAre(filter::Answer::yes));
  EXPECT_THAT(add("first", {"key"}).answers, testing::ElementsAre(filter::Answer::no));
}

TEST_F(Crowd, OfFiltersThatEachFillMemoryTakeTurnsAndALargerOneIsRefused) {
  const std::set<std::string> names = gather("big", 3, {.goal = {.capacity = 70'000, .error_rate = 0.01}});
  for (const std::string& name : names) EXPECT_TRUE(holds_key(name)) << name;
  for (const std::uint32_t partitions : {1U, 2U}) {
    const Settings huge{.goal = {.capacity = 120'000, .error_rate = 0.01, .partitions = partitions}};
    EXPECT_EQ(create("huge", huge).error().code, ErrorCode::out_of_memory);
  }
}

TEST_F(Crowd, IsCheckedAndListedWhileACheckpointWaitsForSpace) {
  const std::set<std::string> names = gather("f", crowd);
  cluster.world.run_for(node::timing::reclaim);
  for (const NodeId id : cluster.members()) cluster.node(id).disk().stall(500ms, false, true);
  ASSERT_TRUE(ask<Result<void>>(
      [&](auto& router, auto done) { router.catalog().drop("f299", test::writer(router), done); }));
  cluster.world.run_for(200ms);
  for (const NodeId id : cluster.members()) {
    cluster.node(id).disk().files_need_space = false;
    cluster.node(id).disk().run_short(Simulation::forever, true);
  }
  cluster.world.run_for(node::timing::reclaim + 1s);
  EXPECT_TRUE(holds_key("f000"));
  EXPECT_THAT(list("f"), testing::SizeIs(names.size() - 1));
}

TEST_F(Crowd, PushesAWriterBackWhileNoCheckpointCanFinish) {
  const Settings big{.goal = {.capacity = 70'000, .error_rate = 0.01}};
  for (const NodeId id : cluster.members()) cluster.node(id).disk().stall(Simulation::forever, false, true);
  gather("first", 1, big);
  EXPECT_EQ(create("second", big).error().code, ErrorCode::overloaded);
  cluster.mend();
  cluster.heal();
  EXPECT_TRUE(create("second", big));
  EXPECT_TRUE(holds_key("first000"));
}

// Replies that cannot leave take the room that a table needs, so it waits in vain, and stays in memory.
TEST_F(Crowd, ALargeFilterComesBackOnceAnotherHasGivenUpGrowing) {
  gather("other", 1, {.goal = {.capacity = 60'000, .error_rate = 0.01}});
  for (std::uint64_t number = 1; number <= 100; ++number) {
    ASSERT_TRUE(ask<Result<Creation>>([&](auto& router, auto done) {
      router.catalog().create(fmt::format("f{}", number), small, test::writer(router, {{number, 2}}), done);
    }));
  }
  const filter::Goal table{
      .capacity = 64, .error_rate = 0.01, .partitions = 1, .kind_id = filter::KindId::set};
  ASSERT_TRUE(create("table", {.goal = table}));
  std::vector<std::string> keys(1000);
  std::vector<std::string_view> views;
  std::optional<KeyResult> added;
  for (std::uint64_t batch = 1;; ++batch) {
    for (std::size_t key = 0; key < keys.size(); ++key) keys[key] = fmt::format("{}-{}", batch, key);
    views.assign(keys.begin(), keys.end());
    cluster.router(0).ask([&, id = RetryId{{batch, 1}}](Router& router) {
      test::write_keys<request::Add>(router, "table", views, id,
                                     [&](const KeyResult& given) { added = given; });
    });
    if (!cluster.world.run_until([&] { return added.has_value(); }, 1s)) break;
    ASSERT_EQ(std::exchange(added, std::nullopt).value_or(KeyResult{}).error.value_or(Error{}).message, "");
  }
  EXPECT_TRUE(cluster.ailment()) << "the add waits, so the cluster is not at rest";
  EXPECT_TRUE(holds_key("other000"));
  EXPECT_TRUE(cluster.world.run_until([&] { return added.has_value(); }, 30s));
  cluster.heal();
}

}  // namespace
}  // namespace bloomery::sim
