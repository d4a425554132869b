#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {
namespace {

using filter::Answer;
using filter::KindId;

constexpr const char* splitting_name = "splitting";

// Adds new keys to one filter, each batch under an id of its own, so that every add must be told true.
class Adders {
 public:
  Adders(Simulation& cluster, const filter::Goal& goal) : cluster_(cluster) {
    cluster.heal();
    ask([this, goal](Router& router) {
      router.catalog().create(splitting_name, {.goal = goal}, test::writer(router),
                              [this](const Result<Creation>& created) {
                                --in_flight_;
                                require(created.has_value(), "the filter was not created");
                                filter_ = created->description.descriptor;
                              });
    });
    wait_until_idle();
  }

  [[nodiscard]] const Descriptor& filter() const { return filter_; }

  void add(std::size_t batches) {
    for (; batches > 0; --batches) {
      Batch& batch = batches_.emplace_back();
      batch.id = {batches_.size(), 5};
      for (int key = 0; key < 8; ++key) batch.keys.push_back(fmt::format("{}-{}", batches_.size(), key));
      batch.views.assign(batch.keys.begin(), batch.keys.end());
      send(batch);
      cluster_.world.run_for(3ms);
    }
    wait_until_idle();
  }

  void repeat_all() {
    for (const Batch& batch : batches_) send(batch);
    wait_until_idle();
  }

  // Each key is there, and once if the filter counts.
  void verify() {
    std::vector<std::string_view> keys;
    for (const Batch& batch : batches_) keys.insert(keys.end(), batch.views.begin(), batch.views.end());
    ask([&](Router& router) {
      test::check_keys(router, splitting_name, keys, [&](const Result<std::vector<Answer>>& answers) {
        --in_flight_;
        EXPECT_EQ(answers.value_or(std::vector<Answer>{}), std::vector(keys.size(), Answer::yes));
      });
    });
    wait_until_idle();
    if (filter_.goal.kind().repeated_add() != filter::RepeatedAdd::counts) return;
    ask([&](Router& router) {
      router.keys().run<response::Counts>(key_operation<request::Count>, splitting_name, keys,
                                          router.context(Access::full()),
                                          [&](const response::Counts& counts) {
                                            --in_flight_;
                                            EXPECT_EQ(counts.answers, std::vector(keys.size(), 1U));
                                          });
    });
    wait_until_idle();
  }

  [[nodiscard]] std::vector<PartitionRow> partitions() {
    std::vector<PartitionRow> rows;
    ask([&](Router& router) {
      router.catalog().describe_partitions(splitting_name, test::writer(router),
                                           [&](const Result<Description>& described) {
                                             --in_flight_;
                                             if (described) rows = described->partitions;
                                           });
    });
    wait_until_idle();
    return rows;
  }

 private:
  struct Batch {
    RequestId id;
    std::vector<std::string> keys;
    std::vector<std::string_view> views;
  };

  void send(const Batch& batch) {
    const auto done = [this, &batch](const KeyResult& result) {
      --in_flight_;
      if (result.error) throw Violation{"an add failed: " + result.error->message};
      require(std::ranges::count(result.answers, Answer::yes) == std::ssize(batch.keys),
              "the add of {} was not told that all its keys are new", batch.keys.front());
    };
    ask([&batch, done](Router& router) {
      test::write_keys<request::Add>(router, splitting_name, batch.views, batch.id, done);
    });
  }

  void ask(std::function<void(Router&)> request) {
    ++in_flight_;
    cluster_.router(cluster_.world.random.below(2)).ask(std::move(request));
  }

  void wait_until_idle() {
    require(cluster_.world.run_until([this] { return in_flight_ == 0; }, 60s),
            "a request was never answered");
  }

  Simulation& cluster_;
  Descriptor filter_;
  std::deque<Batch> batches_;
  std::size_t in_flight_ = 0;
};

Simulation::Options splitting_cluster() {
  return {.nodes = 5, .shards = 5, .request_timeout = 30s, .tuning = {.split_bytes = 2500}};
}

filter::Goal splitting_goal(KindId kind) {
  return {.capacity = 60'000, .error_rate = limits::min_error_rate, .partitions = 1, .kind_id = kind};
}

enum class Victim : std::uint8_t { home, parent, half };

// In the second split, whose parent lies in another shard than the name.
void crash_in_split(Victim victim, SplitStep::Kind step, KindId kind) {
  Simulation cluster{splitting_cluster()};
  Adders adders{cluster, splitting_goal(kind)};
  std::vector<Split> begun;
  bool struck = false;
  cluster.watch_splits([&](const SplitStep& logged) {
    if (logged.kind == SplitStep::Kind::begin) begun.push_back(logged.split);
    if (begun.size() != 2 || logged.kind != step || std::exchange(struck, true)) return;
    const ShardId parents = begun[1].parent == 1 ? begun[0].lower_shard : begun[0].upper_shard;
    const ShardId shard = victim == Victim::home     ? adders.filter().first_shard
                          : victim == Victim::parent ? parents
                                                     : begun[1].upper_shard;
    cluster.world.after(cluster.world.random.between(0ms, 3ms),
                        [&cluster, shard] { cluster.node(cluster.view().records[shard].leader).crash(); });
  });
  adders.add(100);
  ASSERT_TRUE(cluster.world.run_until([&] { return struck; }, 10s));
  adders.add(10);
  adders.verify();

  // With the victim still down, the splits go on.
  const std::uint64_t done = cluster.world.tally["split: done"];
  adders.repeat_all();
  EXPECT_TRUE(cluster.world.run_until(
      [&] { return cluster.world.tally["split: done"] >= std::max<std::uint64_t>(done, 3); }, 20s));
  cluster.mend();
  cluster.heal();
  adders.repeat_all();
  adders.verify();
}

void crash_at_each_step(Victim victim) {
  using enum SplitStep::Kind;
  for (const KindId kind : {KindId::counted_hashes, KindId::ordered_bloom}) {
    for (const auto step : {begin, make_half, divide, fill, seal, last_fill, decide, retire}) {
      SCOPED_TRACE(fmt::format("kind {}, step {}", static_cast<int>(kind), static_cast<int>(step)));
      ASSERT_NO_THROW(crash_in_split(victim, step, kind));
    }
  }
}

TEST(Splitting, TheHomeShardsLeaderDiesAtEachStep) { crash_at_each_step(Victim::home); }
TEST(Splitting, TheParentsLeaderDiesAtEachStep) { crash_at_each_step(Victim::parent); }
TEST(Splitting, AHalfsLeaderDiesAtEachStep) { crash_at_each_step(Victim::half); }

TEST(Splitting, ARetryAfterSeveralSplitsAndAPowerCutGetsTheFirstAnswersAndCountsOnce) {
  Simulation cluster{splitting_cluster()};
  Adders adders{cluster, splitting_goal(KindId::counted_hashes)};
  adders.add(5);
  ASSERT_EQ(adders.partitions().size(), 1);
  adders.add(150);
  cluster.world.run_for(1s);
  ASSERT_GE(adders.partitions().size(), 4);

  for (const NodeId id : cluster.members()) cluster.node(id).crash();
  cluster.mend();
  cluster.heal();
  adders.repeat_all();
  adders.verify();
  EXPECT_GT(cluster.world.tally["split: an add inherited answers"], 0);
}

// What follows one add to a set of eight partitions, the first of which it takes past the size for a split.
Tally after_filling_partitions(std::size_t keys_in_each_other) {
  Simulation cluster{{.nodes = 1,
                      .replicas = 1,
                      .shards = 1,
                      .tuning = {.split_bytes = 15'000},
                      .memory_bytes = 256 * limits::kib}};
  const Adders adders{cluster, {.capacity = 20, .error_rate = 0.01, .partitions = 8, .kind_id = KindId::set}};
  std::vector<std::size_t> wanted(8, keys_in_each_other);
  wanted[0] = 1400;
  std::vector<std::string> keys;
  for (int number = 0; number < 20'000; ++number) {
    const std::string key = std::to_string(number);
    std::array<std::uint32_t, 1> partition{};
    std::array<filter::KeyHash, 1> hash{};
    adders.filter().goal.kind().hashing().hash_keys(std::array{std::string_view{key}}, adders.filter().seed,
                                                    8, partition, hash);
    if (wanted[partition[0]] == 0) continue;
    --wanted[partition[0]];
    keys.push_back(key);
  }
  const std::vector<std::string_view> views{keys.begin(), keys.end()};
  bool added = false;
  cluster.router(0).ask([&](Router& router) {
    test::write_keys<request::Add>(router, splitting_name, views, std::nullopt,
                                   [&](const KeyResult& result) { added = !result.error; });
  });
  cluster.world.run_for(10s);
  EXPECT_TRUE(added);
  return cluster.world.tally;
}

// An attempt would keep it in memory, and other filters out, while the halves wait in vain for room.
TEST(Splitting, AFilterThatFillsItsNodeIsLeftAsItIsThoughOnePartitionIsSmall) {
  EXPECT_GT(after_filling_partitions(200)["split: done"], 0);
  Tally full = after_filling_partitions(2000);
  EXPECT_EQ(full["split: done"], 0);
  EXPECT_EQ(full["split: abandoned"], 0);
}

}  // namespace
}  // namespace bloomery::sim
