#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "router/service/keys/many_filters.hpp"
#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

using testing::ElementsAre;

class FilterUsage : public testing::Test {
 protected:
  explicit FilterUsage(const Simulation::Options& options = {.shards = 2}) : cluster(options) {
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

  static std::vector<std::string> numbered(int count) {
    std::vector<std::string> keys;
    for (int number = 0; number < count; ++number) keys.push_back(std::to_string(number));
    return keys;
  }

  // Its keys are the numbers below `keys`.
  void make(const std::string& name, int keys,
            const filter::Goal& goal = {.capacity = 100, .error_rate = 1e-6}) {
    ASSERT_TRUE(ask<Result<Creation>>([&](Router& router, auto done) {
      router.catalog().create(name, {.goal = goal}, test::writer(router), done);
    }));
    add(name, keys);
  }

  void add(const std::string& name, int count) {
    const std::vector<std::string> keys = numbered(count);
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    ASSERT_FALSE(ask<KeyResult>([&](Router& router, auto done) {
                   test::write_keys<request::Add>(router, name, views, {}, done);
                 }).error);
  }

  void check(const std::string& name, int count) {
    const std::vector<std::string> keys = numbered(count);
    const std::vector<std::string_view> views{keys.begin(), keys.end()};
    ASSERT_TRUE(ask<Result<std::vector<filter::Answer>>>(
        [&](Router& router, auto done) { test::check_keys(router, name, views, done); }));
  }

  Description describe(const std::string& name) {
    return ask<Result<Description>>([&](Router& router, auto done) {
             router.catalog().describe(name, test::writer(router), done);
           })
        .value();
  }

  Result<Usage> total(const std::string& prefix) {
    return ask<Result<Usage>>(
        [&](Router& router, auto done) { router.usage().total(prefix, test::writer(router), done); });
  }

  Ranking rank(const std::string& prefix, FilterOrder order, std::size_t limit) {
    return ask<Result<Ranking>>([&](Router& router, auto done) {
             router.usage().rank(prefix, order, limit, test::writer(router), done);
           })
        .value();
  }

  std::vector<std::string> top(FilterOrder order) {
    std::vector<std::string> names;
    for (const Description& filter : rank("u:", order, 2).top) names.push_back(filter.descriptor.name);
    return names;
  }

  const node::Host& leader_of(ShardId shard) {
    return *cluster.node(cluster.view().records[shard].leader).host(shard);
  }

  // They cannot leave memory.
  void outlast_replies() { cluster.world.run_for(40s); }

  void evict_all() {
    for (const NodeId id : cluster.members()) cluster.node(id).squeeze_memory(0, false);
    const auto is_cold = [this](ShardId shard) {
      const node::ShardState& state = leader_of(shard).shard(shard).state();
      return state.partitions().resident().empty() && state.catalog().resident().empty();
    };
    ASSERT_TRUE(cluster.world.run_until([&] { return is_cold(0) && is_cold(1); }, 20s));
    for (const NodeId id : cluster.members()) cluster.node(id).relieve_memory();
  }

  std::uint64_t fetches() {
    return cluster.world.tally["cold: fetched by a leader"] +
           cluster.world.tally["cold: fetched by a follower"];
  }

  Simulation cluster;
};

// Simulated nodes do not agree on the time of day.
class UsageOfOneNode : public FilterUsage {
 protected:
  UsageOfOneNode() : FilterUsage({.nodes = 1, .replicas = 1, .shards = 2}) {}
};

TEST_F(UsageOfOneNode, EachOrderPutsItsOwnFiltersFirst) {
  make("u:old", 1);
  cluster.world.run_for(2s);
  make("u:large", 2, {.capacity = 5000, .error_rate = 1e-6, .partitions = 3});
  cluster.world.run_for(2s);
  make("u:full", 20, {.capacity = 10, .error_rate = 1e-6});
  make("u:many", 50);
  make("v:other", 90, {.capacity = 9000, .error_rate = 1e-6});
  check("u:large", 30);
  check("u:full", 25);
  check("v:other", 99);

  EXPECT_EQ(top(FilterOrder::bytes).front(), "u:large");
  EXPECT_THAT(top(FilterOrder::count), ElementsAre("u:many", "u:full"));
  EXPECT_THAT(top(FilterOrder::fill), ElementsAre("u:full", "u:many"));
  EXPECT_THAT(top(FilterOrder::checks), ElementsAre("u:large", "u:full"));
  EXPECT_THAT(top(FilterOrder::idle), ElementsAre("u:old", "u:large"));
  const Usage all = total("u:").value();
  EXPECT_EQ(all.filters, 4);
  EXPECT_EQ(all.count, 73);
  EXPECT_EQ(all.checked, (CheckCounts{55, 22}));
}

TEST_F(FilterUsage, AKeyOfACheckOfManyFiltersCountsOnceThoughItsFilterIsCold) {
  make("cold", 1);
  outlast_replies();
  evict_all();
  make("warm", 2);
  const std::vector<std::string_view> keys{"0", "1", "2"};
  const std::vector<FilterKeys> requests{{"cold", keys}, {"warm", keys}};
  ask<ManyResults>([&](Router& router, auto done) {
    run_on_many(router, key_operation<request::Check>, requests, test::writer(router), done);
  });
  EXPECT_EQ(describe("cold").checked, (CheckCounts{3, 1}));
  EXPECT_EQ(describe("warm").checked, (CheckCounts{3, 2}));
}

TEST_F(FilterUsage, ColdFiltersOfEveryKindAreDescribedAsTheyWereAndStayCold) {
  const auto figures = [](const Description& filter) {
    return std::tuple{
        filter.count,          filter.bytes,        filter.disk_bytes, filter.estimated_error_rate,
        filter.checked.checks, filter.checked.hits, filter.capacity,   filter.last_add_at};
  };
  std::map<std::string, Description> before;
  for (const filter::FilterKind* kind : filter::all_kinds()) {
    const std::string name = fmt::format("u:{}", before.size());
    make(name, 30,
         {.capacity = 100,
          .error_rate = 0.01,
          .grow = kind->can(filter::Capability::grow),
          .partitions = kind->hashing().foreign ? 1U : 2U,
          .kind_id = kind->id(),
          .window_seconds = kind->can(filter::Capability::rotate) ? 86400U : 0U});
    add(name, 10);
    before.try_emplace(name);
  }
  outlast_replies();
  for (auto& [name, filter] : before) {
    check(name, 40);
    filter = describe(name);
    EXPECT_EQ(filter.checked.checks, 40);
  }
  evict_all();

  const std::uint64_t fetched = fetches();
  const Ranking ranking = rank("", FilterOrder::bytes, 100);
  EXPECT_EQ(fetches(), fetched);
  EXPECT_EQ(ranking.top.size(), before.size());
  for (const Description& filter : ranking.top)
    EXPECT_EQ(figures(filter), figures(before.at(filter.descriptor.name))) << filter.descriptor.name;

  EXPECT_EQ(figures(describe("u:0")), figures(before.at("u:0")));
  for (const ShardId shard : {0U, 1U})
    EXPECT_TRUE(leader_of(shard).shard(shard).state().partitions().resident().empty());
  check("u:0", 5);
  EXPECT_EQ(describe("u:0").checked.checks, 45);
}

TEST_F(FilterUsage, ATotalTakesAsManyStepsAsThereAreNames) {
  for (int number = 0; number < 280; ++number) make(fmt::format("u:{}", number), 0);
  EXPECT_EQ(total("u:").value().filters, 280);
  EXPECT_EQ(total("u:27").value().filters, 11);
}

TEST_F(FilterUsage, CountsOutlastACrashOfTheLeaderAndACleanRestartOfAll) {
  make("a", 3);
  check("a", 10);
  cluster.world.run_for(31s);
  cluster.node(cluster.view().records[home_shard("a", 2)].leader).crash();
  EXPECT_EQ(describe("a").checked, (CheckCounts{10, 3}));
  cluster.mend();
  cluster.heal();

  check("a", 5);
  for (const NodeId id : cluster.members()) {
    cluster.node(id).stop();
    ASSERT_TRUE(cluster.world.run_until([&] { return !cluster.node(id).running(); }, 20s));
  }
  cluster.mend();
  cluster.heal();
  EXPECT_EQ(describe("a").checked, (CheckCounts{15, 6}));
}

TEST_F(FilterUsage, AShardThatCannotBeReachedGivesAnErrorAndNoSmallerTotal) {
  make("a", 1);
  for (const NodeId id : cluster.members()) cluster.node(id).crash();
  EXPECT_TRUE(failed_with(total(""), ErrorCode::unavailable));
}

class UsageBeforeAnUpgrade : public FilterUsage {
 protected:
  UsageBeforeAnUpgrade() : FilterUsage({.shards = 2, .version = oldest_version}) {}
};

TEST_F(UsageBeforeAnUpgrade, AFilterIsDescribedAndTotalsWaitForTheNewVersion) {
  make("a", 3);
  EXPECT_EQ(describe("a").count, 3);
  const Result<Usage> refused = total("");
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().message, testing::HasSubstr("upgrade"));
  cluster.upgrade();
  cluster.heal();
  EXPECT_EQ(total("").value().count, 3);
}

class UsageOfSplits : public FilterUsage {
 protected:
  UsageOfSplits() : FilterUsage({.shards = 5, .tuning = {.split_bytes = 2500}}) {}
};

TEST_F(UsageOfSplits, AFilterKeepsItsChecksWhenItSplits) {
  make("a", 4, {.capacity = 20, .error_rate = 0.01, .partitions = 1, .kind_id = filter::KindId::set});
  check("a", 10);
  add("a", 1500);
  cluster.world.run_for(5s);
  check("a", 7);
  const Description filter = describe("a");
  ASSERT_FALSE(filter.descriptor.splits.empty());
  EXPECT_EQ(filter.checked, (CheckCounts{17, 11}));
  EXPECT_EQ(total("").value().checked, filter.checked);
  EXPECT_EQ(total("").value().count, 1500);
}

}  // namespace
}  // namespace bloomery::sim
