#include "common/filter/core/sizing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "common/filter/core/partition_state.hpp"

namespace bloomery::filter {
namespace {

constexpr std::uint64_t max_capacity = std::uint64_t{1} << 40;
constexpr std::uint64_t mib = 1 << 20;
constexpr std::array capacities{std::uint64_t{1},          std::uint64_t{2},       std::uint64_t{1000},
                                std::uint64_t{30'000'000}, std::uint64_t{1} << 33, max_capacity};
constexpr std::array rates{1e-9, 1e-6, 3e-4, 1e-2, 0.5};

std::vector<LayerGeometry> all_layers(const Goal& goal) {
  std::vector layers{plan(goal).value().first_layer};
  while (const auto layer = next_layer(goal, layers.size(), layers.back())) {
    layers.push_back(*layer);
  }
  return layers;
}

TEST(Plan, StaysCloseToTheLeastMemoryThatTheLayoutAllows) {
  struct Row {
    double rate;
    std::uint32_t hashes;
    double least_bits;
  };
  for (const Row row : {Row{1e-1, 8, 5.9},
                        {1e-2, 8, 10.1},
                        {1e-3, 8, 15.7},
                        {1e-4, 16, 20.2},
                        {1e-6, 24, 30.3},
                        {1e-8, 24, 40.4}}) {
    SCOPED_TRACE(row.rate);
    const Plan result = plan({.capacity = 100'000'000, .error_rate = row.rate, .grow = false}).value();
    EXPECT_EQ(result.hashes, row.hashes);
    EXPECT_GT(result.bits_per_key, row.least_bits);
    EXPECT_LT(result.bits_per_key, row.least_bits * 1.05);
  }
}

TEST(Plan, IsSoundAtEveryCornerOfTheSettings) {
  for (const std::uint64_t capacity : capacities) {
    for (const double rate : rates) {
      for (const std::uint32_t partitions : {0U, 1U, 64U, 65536U}) {
        SCOPED_TRACE(testing::Message{} << capacity << " at " << rate << " over " << partitions);
        const auto result =
            plan({.capacity = capacity, .error_rate = rate, .grow = false, .partitions = partitions});
        if (!result) {
          ASSERT_NE(partitions, 0);
          EXPECT_GT(static_cast<double>(capacity) / partitions * 0x1p-64, rate / 4);
          continue;
        }
        const LayerGeometry& layer = result->first_layer;
        EXPECT_TRUE(layer.valid());
        EXPECT_GE(layer.capacity * result->partitions, capacity);
        EXPECT_LE(layer.capacity, capacity);
        EXPECT_EQ(result->bytes, layer.bytes() * result->partitions);
        EXPECT_LE(estimated_error_rate(layer, layer.capacity), rate);
        EXPECT_EQ(estimated_error_rate(layer, 0), 0);
      }
    }
  }
}

TEST(Plan, ChoosesTheFewestPartitionsThatStayUnder32MiB) {
  for (const double rate : rates) {
    for (std::uint64_t capacity = 1'000'000; capacity < max_capacity; capacity *= 3) {
      Goal goal{.capacity = capacity, .error_rate = rate};
      const Plan chosen = plan(goal).value();
      EXPECT_TRUE(chosen.first_layer.bytes() <= 32 * mib || chosen.partitions == 65536);
      // Sizes are found to within one part in 4096.
      goal.partitions = chosen.partitions - 1 - chosen.partitions / 2048;
      EXPECT_TRUE(goal.partitions == 0 || plan(goal).value().first_layer.bytes() > 32 * mib);
    }
  }
}

TEST(Plan, RefusesWhatA64BitHashCannotTellApartAndGoalsOutOfRange) {
  EXPECT_FALSE(plan({.capacity = max_capacity, .error_rate = 1e-9, .partitions = 1}));
  EXPECT_TRUE(plan({.capacity = max_capacity, .error_rate = 1e-9}));
  EXPECT_FALSE(plan({.capacity = 0, .error_rate = 0.01}));
  EXPECT_FALSE(plan({.capacity = max_capacity + 1, .error_rate = 0.01}));
  EXPECT_FALSE(plan({.capacity = 1, .error_rate = 0.01, .partitions = 65537}));
  for (const double rate : {0.0, -1.0, 1e-300, 0.6, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_FALSE(plan({.capacity = 1000, .error_rate = rate}));
  }
}

TEST(Plan, AFilterForAThousandKeysTakesUnder2KiB) {
  constexpr std::size_t bookkeeping = 384;  // the layer's record, its page marks, alignment and heap headers
  EXPECT_LT(plan({.capacity = 1000, .error_rate = 0.01}).value().bytes + sizeof(AnyState) + bookkeeping,
            2048);
}

TEST(Growth, TheRatesOfAllPossibleLayersSumToAtMostTheGoal) {
  for (const std::uint64_t capacity : capacities) {
    for (const double rate : rates) {
      for (const std::uint32_t expansion : {1U, 2U, 32768U}) {
        SCOPED_TRACE(testing::Message{} << capacity << " at " << rate << " times " << expansion);
        const auto layers = all_layers({.capacity = capacity, .error_rate = rate, .expansion = expansion});
        EXPECT_EQ(layers.size(), 128);
        double sum = 0;
        for (const LayerGeometry& layer : layers) {
          EXPECT_TRUE(layer.valid());
          EXPECT_LE(layer.capacity, std::uint64_t{1} << 32);
          sum += estimated_error_rate(layer, layer.capacity);
        }
        EXPECT_LE(sum, rate);
      }
    }
  }
}

TEST(Plan, AnOrderedFilterIsHardlyLargerThanAScatteredOneAndReadsNoMoreBlocks) {
  for (const double rate : rates) {
    for (std::uint64_t capacity = 1; capacity < 1'000'000'000; capacity += capacity / 2 + 1) {
      const Plan scattered = plan({.capacity = capacity, .error_rate = rate}).value();
      const Plan ordered =
          plan({.capacity = capacity, .error_rate = rate, .kind_id = KindId::ordered_bloom}).value();
      EXPECT_LE(ordered.bytes, scattered.bytes + scattered.bytes / 200) << capacity << " at " << rate;
      EXPECT_LE(ordered.hashes, scattered.hashes) << capacity << " at " << rate;
    }
  }
}

constexpr Goal open_ended_goal{100'000, 0.01, true, 0, 1, KindId::ordered_bloom};

TEST(Growth, AnOpenEndedFilterKeepsItsRateForEverAlsoWithTheMarginsOfSplits) {
  for (const double rate : rates) {
    Goal goal = open_ended_goal;
    goal.error_rate = rate;
    const auto layers = all_layers(goal);
    EXPECT_EQ(layers.size(), 128);
    double sum = 0;
    for (const LayerGeometry& layer : layers) {
      EXPECT_TRUE(layer.valid());
      const LayerGeometry part = layer.over({5, 9});
      sum += estimated_error_rate(part, part.limit());
    }
    EXPECT_LE(sum, rate);
  }
}

TEST(Growth, AnOpenEndedFilterAveragesUnder22BitsAKeyFromOneTo500Million) {
  constexpr double least = 1e6;
  constexpr double most = 5e8;
  double keys = 0;
  double bits = 0;
  double linear = 0;
  double logarithmic = 0;
  for (const LayerGeometry& layer : all_layers(open_ended_goal)) {
    const auto more = static_cast<double>(layer.bytes() * 8);
    if (keys > least) EXPECT_LT(more, bits) << "a step that would be long to fault in, at " << keys;
    bits += more;
    const double from = std::clamp(keys, least, most);
    keys += static_cast<double>(layer.capacity);
    const double to = std::clamp(keys, least, most);
    linear += bits * std::log(to / from) / (most - least);
    logarithmic += bits * (1 / from - 1 / to) / std::log(most / least);
  }
  // The pages that straddle the cuts of a server's partitions add about 1%.
  EXPECT_LT(linear, 21.7);
  EXPECT_LT(logarithmic, 21.7);
}

TEST(Growth, OnlyAnOrderedBloomFilterThatGrowsIsOpenEnded) {
  EXPECT_TRUE(open_ended_goal.in_range());
  EXPECT_FALSE((Goal{100'000, 0.01, false, 0, 1, KindId::ordered_bloom}.in_range()));
  EXPECT_FALSE((Goal{100'000, 0.01, true, 0, 1, KindId::ordered_rolling, 60}.in_range()));
  EXPECT_FALSE((Goal{100'000, 0.01, true, 0, 1, KindId::bloom}.in_range()));
  EXPECT_FALSE((Goal{100'000, 0.01, true, 0, 1, KindId::set}.in_range()));
  EXPECT_EQ(all_layers({100'000, 0.01, true, 2, 1, KindId::ordered_bloom})[3].capacity, 800'000);
}

TEST(Growth, AnExpansionOfOneDoublesFromTheThirtyThirdLayer) {
  const auto layers = all_layers({.capacity = 100, .error_rate = 0.01, .expansion = 1});
  EXPECT_EQ(layers[31].capacity, 100);
  EXPECT_EQ(layers[32].capacity, 200);
  EXPECT_EQ(layers[33].capacity, 400);
}

TEST(Growth, FollowsTheExpansionOrDoesNotHappen) {
  EXPECT_EQ(all_layers({.capacity = 100, .error_rate = 0.01, .expansion = 5})[2].capacity, 2500);
  EXPECT_EQ(all_layers({.capacity = 100, .error_rate = 0.01, .grow = false}).size(), 1);
}

}  // namespace
}  // namespace bloomery::filter
