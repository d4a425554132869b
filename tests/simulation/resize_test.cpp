#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

class Resizes : public testing::Test {
 protected:
  explicit Resizes(const Simulation::Options& options = {.shards = 2}) : cluster(options) { cluster.heal(); }

  template <class Outcome, class Request>
  Outcome ask(Request request) {
    std::optional<Outcome> outcome;
    cluster.router(0).ask(
        [&](Router& router) { request(router, [&](Outcome given) { outcome = std::move(given); }); });
    require(cluster.world.run_until([&] { return outcome.has_value(); }, 60s),
            "a request was never answered");
    return std::move(outcome).value();
  }

  void create(const std::string& name, std::uint32_t window, std::uint64_t capacity, std::uint32_t partitions,
              bool grow = true) {
    const Settings settings{
        .goal = {capacity, 1e-6, grow, 2, partitions, filter::KindId::ordered_rolling, window}};
    ASSERT_TRUE(ask<Result<Creation>>([&](Router& router, auto done) {
      router.catalog().create(name, settings, test::writer(router), done);
    }));
  }

  Result<Description> change(const std::string& name, const SettingsChange& settings) {
    return ask<Result<Description>>([&](Router& router, auto done) {
      router.catalog().change_settings(name, settings, test::writer(router), done);
    });
  }

  Description describe(const std::string& name) {
    return ask<Result<Description>>([&](Router& router, auto done) {
             router.catalog().describe(name, test::writer(router), done);
           })
        .value();
  }

  static std::vector<std::string> keys_of(std::string_view batch, std::size_t count) {
    std::vector<std::string> keys(count);
    for (std::size_t key = 0; key < count; ++key) keys[key] = fmt::format("{}{}", batch, key);
    return keys;
  }

  bool add(const std::string& name, std::string_view batch, std::size_t count = 40) {
    const std::vector<std::string> keys = keys_of(batch, count);
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    return !ask<KeyResult>([&](Router& router, auto done) {
              test::write_keys<request::Add>(router, name, views, {}, done);
            }).error;
  }

  std::ptrdiff_t present(const std::string& name, std::string_view batch) {
    const std::vector<std::string> keys = keys_of(batch, 40);
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    const auto answers = ask<Result<std::vector<filter::Answer>>>(
        [&](Router& router, auto done) { test::check_keys(router, name, views, done); });
    return std::ranges::count(answers.value(), filter::Answer::yes);
  }

  void copy(const std::string& from, const std::string& to) {
    const auto source =
        ask<Result<std::shared_ptr<Export>>>([&](Router& router, auto done) {
          router.exports().begin(from, filter::FileFormat::bloomery, test::writer(router), done);
        }).value();
    const auto import = ask<std::shared_ptr<Import>>([&](Router& router, auto done) {
      done(router.imports().begin(to, {.age = false}, test::writer(router)));
    });
    const auto read = [&](Router& /*router*/, auto done) { source->read(done); };
    for (std::string bytes; !(bytes = ask<Result<std::string>>(read).value()).empty();)
      ASSERT_TRUE(ask<Result<void>>([&](Router& /*router*/, auto done) { import->write(bytes, done); }));
    ASSERT_TRUE(ask<Result<Description>>([&](Router& /*router*/, auto done) { import->finish(done); }));
  }

  void cut_power() {
    for (const NodeId id : cluster.members()) cluster.node(id).crash();
    cluster.heal();
  }

  void run_to(Duration time) { cluster.world.run_for(std::max<Duration>(time - cluster.world.now(), 0s)); }

  Simulation cluster;
};

TEST_F(Resizes, AShorterWindowKeepsOldPromisesThroughAPowerCutAndInACopy) {
  create("f", 30, 200, 3);
  const Duration began = cluster.world.now();
  ASSERT_TRUE(add("f", "old"));
  const std::uint64_t bytes = describe("f").bytes;
  ASSERT_TRUE(change("f", {.window_seconds = 10, .capacity = 2000}));
  run_to(began + 8s);
  ASSERT_TRUE(change("f", {.window_seconds = 2, .error_rate = 1e-8}));
  copy("f", "copy");
  cut_power();
  run_to(began + 30s);
  EXPECT_EQ(present("f", "old"), 40);
  EXPECT_EQ(present("copy", "old"), 40);

  run_to(began + 55s);
  for (const std::string name : {"f", "copy"}) {
    EXPECT_EQ(present(name, "old"), 0);
    EXPECT_EQ(describe(name).earlier_generations, 0);
    EXPECT_GT(describe(name).bytes, 5 * bytes);
    ASSERT_TRUE(add(name, "new"));
    cluster.world.run_for(3s);
    EXPECT_EQ(present(name, "new"), 0);
  }
  cluster.heal();
}

TEST_F(Resizes, ALongerWindowReachesEveryPartitionOrNoneWheneverALeaderFails) {
  constexpr int filters = 6;
  std::vector<std::string> changed;
  for (int number = 0; number < filters; ++number) {
    const std::string name = fmt::format("f{}", number);
    create(name, 2, 200, 3);
    ASSERT_TRUE(add(name, "old"));
    cluster.router(0).ask([name](Router& router) {
      router.catalog().change_settings(name, {.window_seconds = 1000}, test::writer(router),
                                       [](const auto&) {});
    });
    cluster.world.run_for(number * 3ms);
    cluster.node(cluster.view().records[home_shard(name, 2)].leader).crash();
    cluster.heal();
    if (describe(name).descriptor.goal.window_seconds == 1000) changed.push_back(name);
    ASSERT_TRUE(add(name, "new"));
  }
  cluster.world.run_for(5s);
  EXPECT_FALSE(changed.empty());
  for (int number = 0; number < filters; ++number) {
    const std::string name = fmt::format("f{}", number);
    EXPECT_EQ(present(name, "new"), 40 * std::ranges::count(changed, name)) << name;
  }
}

TEST_F(Resizes, AnEmptyFilterChangesAtOnce) {
  create("f", 1000, 10, 1, false);
  ASSERT_TRUE(change("f", {.capacity = 20'000}));
  cluster.world.run_for(500ms);
  EXPECT_EQ(describe("f").earlier_generations, 0);
  EXPECT_TRUE(add("f", "many", 500));
  cluster.heal();
}

class ColdResizes : public Resizes {
 protected:
  ColdResizes() : Resizes({.shards = 2, .memory_bytes = 256 * limits::kib}) {}
};

TEST_F(ColdResizes, GoOnWithoutARequest) {
  constexpr int filters = 40;
  const Duration began = cluster.world.now();
  for (int number = 0; number < filters; ++number) {
    create(fmt::format("f{}", number), 40, 1500, 1);
    ASSERT_TRUE(add(fmt::format("f{}", number), "old"));
    cluster.world.run_for(50ms);
  }
  for (int number = 0; number < filters; ++number) {
    ASSERT_TRUE(change(fmt::format("f{}", number), {.window_seconds = 1, .capacity = 2500}));
    cluster.world.run_for(50ms);
  }
  EXPECT_EQ(change("f0", {.capacity = 1'000'000}).error().code, ErrorCode::out_of_memory);
  run_to(began + 38s);
  for (int number = 0; number < filters; number += 7)
    EXPECT_EQ(present(fmt::format("f{}", number), "old"), 40);
  run_to(began + 75s);
  for (int number = 0; number < filters; number += 7) {
    const Description filter = describe(fmt::format("f{}", number));
    EXPECT_EQ(filter.count, 0);
    EXPECT_EQ(filter.bytes, filter.descriptor.first_layer.partition_bytes());
  }
  cluster.heal();
}

class SplittingResizes : public Resizes {
 protected:
  SplittingResizes() : Resizes({.shards = 2, .tuning = {.split_bytes = 400 * limits::kib}}) {}
};

TEST_F(SplittingResizes, GiveTheirPromiseToTheirHalves) {
  create("f", 20, 200, 1);
  const Duration began = cluster.world.now();
  ASSERT_TRUE(add("f", "old"));
  ASSERT_TRUE(change("f", {.window_seconds = 1, .capacity = 300'000}));
  run_to(began + 9s);
  ASSERT_TRUE(add("f", "new"));
  run_to(began + 12s);
  ASSERT_FALSE(describe("f").descriptor.splits.empty());
  ASSERT_TRUE(change("f", {.capacity = 100}));
  copy("f", "copy");
  run_to(began + 20s);
  EXPECT_EQ(present("f", "old"), 40);
  EXPECT_EQ(present("copy", "old"), 40);
  run_to(began + 30s);
  EXPECT_EQ(present("f", "old"), 0);
  EXPECT_LT(describe("f").bytes, 20'000);
  EXPECT_TRUE(add("f", "more", 400));
  cluster.heal();
}

}  // namespace
}  // namespace bloomery::sim
