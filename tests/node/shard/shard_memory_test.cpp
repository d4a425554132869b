#include <gtest/gtest.h>

#include <random>

#include "node/shard/payload.hpp"
#include "node/shard/shard_state.hpp"

namespace bloomery::node {
namespace {

// The first release acknowledged such adds, and its replicas still apply them.
TEST(GuavaLimit, HoldsFromVersion2OnSoThatAnOlderLogLosesNoKey) {
  MemoryBudget budget{1 << 20};
  ShardState state{0, 1, budget, {}};
  LogIndex index = 0;
  const auto apply = [&](ProtocolVersion version, Command command) {
    return state.apply(
        {.position = {1, ++index}, .payload = payload_of(std::move(command)), .version = version});
  };
  const filter::LayerGeometry layer{100, filter::max_capacity, 7, filter::KindId::classic};
  const filter::Goal goal{633, 0x1p-7, false, 2, 1, filter::KindId::classic};
  apply(0, command::Create{{{0, 0}, 1h}, {.name = "f", .id = 1, .goal = goal, .first_layer = layer}});

  std::mt19937_64 random{1};
  const auto refused_of_1000 = [&](ProtocolVersion version) {
    KeyBatch keys{.filter = {1, 0}, .slices = {{0, 1000}}, .width = 2};
    std::generate_n(std::back_inserter(keys.hashes), 2000, std::ref(random));
    const Response response =
        apply(version, command::Add{{{0, index}, 1h}, std::make_shared<KeyBatch>(keys)});
    return std::ranges::count(std::get<response::Answers>(response).answers, filter::Answer::unsettled);
  };
  EXPECT_EQ(refused_of_1000(0), 0);
  const std::uint64_t digest = state.digest();
  EXPECT_GT(refused_of_1000(2), 900);
  EXPECT_EQ(state.digest(), digest);
}

TEST(StuckCounters, CountAgainstTheCapacityFromVersion2On) {
  for (const ProtocolVersion version : {0, 1, 2}) {
    MemoryBudget budget{1 << 20};
    ShardState state{0, 1, budget, {}};
    LogIndex index = 0;
    const auto apply = [&](Command command) {
      return state.apply(
          {.position = {1, ++index}, .payload = payload_of(std::move(command)), .version = version});
    };
    const filter::Goal goal{15, 0.01, false, 2, 1, filter::KindId::counters};
    const filter::LayerGeometry layer{1, 15, 1, filter::KindId::counters};
    apply(command::Create{{{0, 0}, 1h}, {.name = "f", .id = 1, .goal = goal, .first_layer = layer}});
    const auto hot =
        std::make_shared<KeyBatch>(KeyBatch{{1, 0}, {{0, 15}}, std::vector<filter::KeyHash>(15, 7)});
    const auto count = [&] { return state.partitions().find({1, 0})->state->count(); };
    apply(command::Add{{{0, 1}, 1h}, hot});
    EXPECT_EQ(count(), version < 2 ? 15U : 1U);
    apply(KeyWrite<request::Remove>{{{0, 2}, 1h}, hot});
    EXPECT_EQ(count(), version < 2 ? 15U : 1U);
  }
}

}  // namespace
}  // namespace bloomery::node
