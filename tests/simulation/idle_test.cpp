#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

class IdleFilters : public testing::Test {
 protected:
  explicit IdleFilters(const Simulation::Options& options = {.shards = 2}) : cluster(options) {
    cluster.heal();
  }

  template <class Outcome, class Request>
  Outcome ask(Request request) {
    std::optional<Outcome> outcome;
    cluster.router(0).ask(
        [&](Router& router) { request(router, [&](Outcome given) { outcome = std::move(given); }); });
    require(cluster.world.run_until([&] { return outcome.has_value(); }, 60s),
            "a request was never answered");
    return std::move(outcome).value();
  }

  static Settings idling(std::uint32_t seconds, std::uint32_t partitions = 1, std::uint64_t capacity = 100) {
    return {.goal = {.capacity = capacity, .error_rate = 0.01, .partitions = partitions},
            .idle_seconds = seconds};
  }

  void create(const std::string& name, const Settings& settings) {
    const auto created = ask<Result<Creation>>([&](Router& router, auto done) {
      router.catalog().create(name, settings, test::writer(router), done);
    });
    ASSERT_TRUE(created) << created.error().message;
  }

  bool add(const std::string& name, const std::vector<std::string_view>& keys = {"key"}) {
    return !ask<KeyResult>([&](Router& router, auto done) {
              test::write_keys<request::Add>(router, name, keys, {}, done);
            }).error;
  }

  Result<Description> describe(const std::string& name) {
    return ask<Result<Description>>(
        [&](Router& router, auto done) { router.catalog().describe(name, test::writer(router), done); });
  }

  bool set_idle(const std::string& name, std::uint32_t seconds) {
    return ask<Result<Description>>([&](Router& router, auto done) {
             router.catalog().change_settings(name, {.idle_seconds = seconds}, test::writer(router), done);
           })
        .has_value();
  }

  // It brings no filter into memory.
  std::uint64_t names() {
    return ask<Result<std::uint64_t>>(
               [](Router& router, auto done) { router.lists().count(test::writer(router), done); })
        .value();
  }

  const node::ShardState& state_of(ShardId shard) {
    return cluster.node(cluster.view().records[shard].leader).host(shard)->shard(shard).state();
  }

  void cut_power() {
    for (const NodeId id : cluster.members()) cluster.node(id).crash();
    cluster.heal();
  }

  // Adds to each of many filters at another moment, from just before they are dropped to just after.
  void race(std::uint32_t partitions) {
    std::vector<std::string> cohort;
    for (int number = 0; cohort.size() < 60; ++number) {
      if (std::string name = fmt::format("f{}", number); home_shard(name, 2) == 0) cohort.push_back(name);
    }
    create(cohort.front(), idling(1));
    ASSERT_TRUE(cluster.world.run_until([&] { return state_of(0).catalog().size() == 0; }, 10s));
    const Duration review = cluster.world.now() + 3500ms;
    const std::vector<std::string_view> keys{"key"};
    std::vector<std::string> added;
    for (std::size_t at = 0; at < cohort.size(); ++at) {
      const std::string& name = cohort[at];
      cluster.router(0).ask([&name, partitions](Router& router) {
        router.catalog().create(name, idling(1, partitions), test::writer(router), [](const auto&) {});
      });
      const Duration offset = 700us * (static_cast<int>(at) - 36);
      cluster.world.after(review + offset - cluster.world.now(), [&] {
        cluster.router(0).ask([&](Router& router) {
          test::write_keys<request::Add>(router, name, keys, {}, [&](const KeyResult& result) {
            if (!result.error) return added.push_back(name);
            EXPECT_EQ(result.error->code, ErrorCode::filter_not_found) << result.error->message;
          });
        });
      });
    }
    cluster.world.run_for(review + 1s - cluster.world.now());
    EXPECT_THAT(added.size(), testing::AllOf(testing::Gt(0), testing::Lt(cohort.size())));
    EXPECT_EQ(names(), added.size());
    // No partition is left sealed.
    for (const std::string& name : added) EXPECT_TRUE(add(name, {"a", "b", "c", "d", "e", "f"})) << name;
    cluster.world.run_for(10s);
    EXPECT_EQ(names(), 0);
    cluster.heal();
  }

  Simulation cluster;
};

TEST_F(IdleFilters, AnAddThatRacesTheDropIsRefusedOrKeepsItsFilter) { race(1); }

TEST_F(IdleFilters, SoDoesOneToAFilterInSeveralShards) { race(2); }

TEST_F(IdleFilters, AddsOfAKeyThatIsPresentKeepThemThroughFailoversAndPowerCuts) {
  create("one", idling(8));
  create("wide", idling(8, 3));
  const std::optional<UnixTime> created_at = describe("wide").value().descriptor.created_at;
  EXPECT_TRUE(created_at);
  EXPECT_FALSE(describe("wide").value().last_add_at);
  for (ShardId round = 0; round < 4; ++round) {
    ASSERT_TRUE(add("one") && add("wide"));
    const Duration until = cluster.world.now() + 8s;
    const std::optional<UnixTime> last_add_at = describe("wide").value().last_add_at;
    EXPECT_TRUE(last_add_at);
    if (round < 2) cluster.node(cluster.view().records[round].leader).crash();
    if (round == 2) cut_power();
    cluster.heal();
    cluster.world.run_for(std::max<Duration>(until - cluster.world.now(), 0s));
    ASSERT_EQ(names(), 2);
    EXPECT_EQ(describe("wide").value().last_add_at, last_add_at);
    EXPECT_EQ(describe("wide").value().descriptor.created_at, created_at);
  }
  cluster.world.run_for(4s);
  EXPECT_EQ(state_of(0).catalog().size() + state_of(1).catalog().size(), 0);
  cluster.heal();
}

TEST_F(IdleFilters, AChangeCountsFromWhenItIsMadeAndARebuildSuspendsTheCount) {
  create("set", idling(0));
  create("cleared", idling(20));
  create("rebuilt", idling(5));
  const RebuildId rebuild =
      ask<Result<RebuildId>>([](Router& router, auto done) {
        router.rebuilds().begin(
            "rebuilt", [](const filter::Goal* /*goal*/) { return idling(0); }, test::writer(router), done);
      }).value();
  cluster.world.run_for(15s);
  ASSERT_TRUE(set_idle("set", 10) && set_idle("cleared", 0) && set_idle("rebuilt", 10));
  const auto committed = ask<Result<Description>>([&](Router& router, auto done) {
    router.rebuilds().commit("rebuilt", rebuild, {}, test::writer(router), done);
  });
  EXPECT_EQ(committed.value().descriptor.idle_seconds, 10);
  cluster.world.run_for(10s);
  EXPECT_EQ(names(), 3);
  ASSERT_TRUE(set_idle("set", 10));
  cluster.world.run_for(4s);
  EXPECT_EQ(names(), 1);
  EXPECT_TRUE(describe("cleared"));
}

class ColdIdleFilters : public IdleFilters {
 protected:
  ColdIdleFilters() : IdleFilters({.shards = 2, .memory_bytes = 128 * limits::kib}) {}
};

TEST_F(ColdIdleFilters, AreKeptByTheirStoredAddsAndGoWithoutARequest) {
  constexpr int filters = 120;
  const Duration began = cluster.world.now();
  for (int number = 0; number < filters; ++number) {
    create(fmt::format("f{}", number), idling(40, number % 10 == 0 ? 2 : 1, 2000));
    cluster.world.run_for(50ms);
  }
  cluster.world.run_for(began + 30s - cluster.world.now());
  for (int number = 0; number < filters; number += 2) {
    ASSERT_TRUE(add(fmt::format("f{}", number)));
    cluster.world.run_for(50ms);
  }
  cut_power();
  ASSERT_FALSE(state_of(0).all_resident());
  cluster.world.run_for(began + 70s - cluster.world.now());
  EXPECT_EQ(names(), filters / 2);
  EXPECT_TRUE(describe("f2").value().last_add_at);
  cluster.world.run_for(25s);
  EXPECT_EQ(names(), 0);
  cluster.heal();
}

class SplittingIdleFilters : public IdleFilters {
 protected:
  SplittingIdleFilters() : IdleFilters({.shards = 3, .tuning = {.split_bytes = 2500}}) {}
};

TEST_F(SplittingIdleFilters, GiveTheirLastAddToTheirHalves) {
  Settings settings = idling(20, 1, 60'000);
  settings.goal.kind_id = filter::KindId::set;
  settings.goal.error_rate = limits::min_error_rate;
  create("f", settings);
  cluster.world.run_for(15s);
  std::vector<std::string> keys(800);
  for (std::size_t key = 0; key < keys.size(); ++key) keys[key] = std::to_string(key);
  ASSERT_TRUE(add("f", {keys.begin(), keys.end()}));
  const std::optional<UnixTime> last_add_at = describe("f").value().last_add_at;
  cluster.world.run_for(20s);
  const Description split = describe("f").value();
  EXPECT_FALSE(split.descriptor.splits.empty());
  EXPECT_TRUE(last_add_at);
  EXPECT_EQ(split.last_add_at, last_add_at);
  cluster.world.run_for(10s);
  EXPECT_EQ(names(), 0);
  cluster.heal();
}

}  // namespace
}  // namespace bloomery::sim
