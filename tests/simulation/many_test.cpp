#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <vector>

#include "router/service/keys/many_filters.hpp"
#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

// Adds new keys to many counting filters at once. Every key must be called new, and be counted once.
class FeedWriter {
 public:
  static constexpr std::size_t filters = 8;

  // Half of the filters grow at once, and a table of the others' size is apt to split.
  explicit FeedWriter(Simulation& cluster, filter::KindId kind = filter::KindId::counted_hashes)
      : cluster_(cluster) {
    cluster.heal();
    for (std::size_t user = 0; user < filters; ++user) {
      const std::string& name = names_.emplace_back(fmt::format("user{}", user));
      const bool grows = filter::kind_of(kind).can(filter::Capability::grow);
      const filter::Goal goal{.capacity = grows && user % 2 == 0 ? 4U : 5000U,
                              .error_rate = limits::min_error_rate,
                              .grow = grows,
                              .partitions = 1,
                              .kind_id = kind};
      ask([this, &name, goal](Router& router) {
        router.catalog().create(name, {.goal = goal}, test::writer(router), [this](const auto& created) {
          --in_flight_;
          require(created.has_value(), "a filter was not created");
        });
      });
    }
    wait();
  }

  // Every other batch has an id, and now and then one names a filter twice.
  void add(std::size_t batches) {
    for (; batches > 0; --batches) {
      Batch& batch = batches_.emplace_back();
      if (batches_.size() % 2 == 0) batch.id = RequestId{batches_.size(), 0};
      const std::size_t requests = filters + (batches_.size() % 5 == 0 ? 1 : 0);
      for (std::size_t key = 0; key < 3 * requests; ++key)
        batch.keys.push_back(fmt::format("{}-{}", batches_.size(), key));
      batch.views.assign(batch.keys.begin(), batch.keys.end());
      for (std::size_t at = 0; at < requests; ++at)
        batch.requests.push_back({names_[at % filters], KeyViews{batch.views}.subspan(3 * at, 3)});
      send(key_operation<request::Add>, batch);
      cluster_.world.run_for(cluster_.world.random.between(0ms, 40ms));
    }
  }

  void verify() {
    wait();
    for (const Batch& batch : batches_) {
      if (batch.id) send(key_operation<request::Add>, batch);
      send(key_operation<request::Check>, batch);
      cluster_.world.run_for(5ms);
    }
    wait();
    for (const std::string& name : names_) expect_counted_once(name);
  }

 private:
  struct Batch {
    RetryId id;
    std::vector<std::string> keys;
    std::vector<std::string_view> views;
    std::vector<FilterKeys> requests;
  };

  void send(const KeyOperationInfo& operation, const Batch& batch) {
    ask([this, &operation, &batch](Router& router) {
      run_on_many(router, operation, batch.requests, test::writer(router, batch.id),
                  [this, &operation, &batch](const ManyResults& results) {
                    --in_flight_;
                    for (const auto& [at, failure] : results.failures) throw Violation{failure.error.message};
                    require(results.answers == std::vector(batch.keys.size(), filter::Answer::yes),
                            "the {} of {} got a false", operation.name, batch.keys.front());
                  });
    });
  }

  void expect_counted_once(const std::string& name) {
    std::vector<std::string_view> keys;
    for (const Batch& batch : batches_) {
      for (const FilterKeys& request : batch.requests) {
        if (request.name == name) keys.insert(keys.end(), request.keys.begin(), request.keys.end());
      }
    }
    ask([&](Router& router) {
      router.keys().run<response::Counts>(key_operation<request::Count>, name, keys,
                                          router.context(Access::full()),
                                          [&](const response::Counts& counts) {
                                            --in_flight_;
                                            EXPECT_EQ(counts.answers, std::vector(keys.size(), 1U)) << name;
                                          });
    });
    wait();
  }

  void ask(std::function<void(Router&)> request) {
    ++in_flight_;
    cluster_.router(cluster_.world.random.below(2)).ask(std::move(request));
  }
  void wait() {
    require(cluster_.world.run_until([this] { return in_flight_ == 0; }, 5min),
            "a request was never answered");
  }

  Simulation& cluster_;
  std::deque<std::string> names_;
  std::deque<Batch> batches_;
  std::size_t in_flight_ = 0;
};

TEST(ManyFilters, CountOnceThroughGrowthSplitsRepeatedFramesAndAFailover) {
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    Simulation cluster{{.shards = 2, .seed = seed, .request_timeout = 2min, .tuning = {.split_bytes = 2500}}};
    FeedWriter writer{cluster};
    cluster.network.weather = {.lost = 1, .repeated = 20, .delayed = 5, .longest_delay = 100ms};
    writer.add(20);
    cluster.node(cluster.view().records[0].leader).crash();
    writer.add(10);
    cluster.world.run_for(5s);
    writer.add(60);
    cluster.mend();
    writer.verify();
    cluster.heal();
    EXPECT_GT(cluster.world.tally["filter: shared an entry"], 0) << seed;
    EXPECT_GT(cluster.world.tally["split: done"], 0) << seed;
  }
}

TEST(ManyFilters, CountOnceWhileTheyLeaveMemoryAndAllNodesRestart) {
  Simulation cluster{{.shards = 2,
                      .request_timeout = 2min,
                      .tuning = {.checkpoint_log_bytes = 2000, .idle = 20ms, .resident_bytes = 0}}};
  FeedWriter writer{cluster};
  cluster.network.weather = {.repeated = 20, .delayed = 5, .longest_delay = 300ms};
  for (int round = 0; round < 4; ++round) {
    writer.add(8);
    cluster.world.run_for(1s);
  }
  writer.add(8);
  for (const NodeId id : cluster.members()) cluster.node(id).crash();
  cluster.mend();
  writer.verify();
  cluster.heal();
  EXPECT_GT(cluster.world.tally["filter: shared an entry"], 0);
}

TEST(ManyFilters, GoOneByOneUntilTheClusterIsUpgraded) {
  Simulation cluster{{.shards = 2, .version = oldest_version}};
  FeedWriter writer{cluster, filter::KindId::counters};
  writer.add(10);
  cluster.world.run_for(1s);
  EXPECT_EQ(cluster.world.tally["filter: shared an entry"], 0);
  cluster.upgrade();
  cluster.world.run_for(3s);
  writer.add(10);
  writer.verify();
  EXPECT_GT(cluster.world.tally["filter: shared an entry"], 0);
}

}  // namespace
}  // namespace bloomery::sim
