#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <vector>

#include "common/filter/core/partition_state.hpp"
#include "common/filter/core/probe.hpp"
#include "common/filter/core/sizing.hpp"

namespace bloomery::filter {
namespace {

constexpr std::uint64_t first_stranger = 1'000'000'000;

// A whole filter whose keys are decimal numbers: neighbours differ as little as keys can.
class Filter {
 public:
  explicit Filter(const Goal& goal, std::uint64_t seed = 1) : goal_{goal}, seed_{seed} {
    const Plan planned = plan(goal).value();
    partitions_.resize(planned.partitions);
    for (AnyState& partition : partitions_) {
      partition->grow({planned.first_layer});
    }
  }

  // Adds the keys below `count`, and returns how many were refused.
  std::uint64_t add(std::uint64_t count) {
    std::uint64_t refused = 0;
    for_batches(0, count, [&](AnyState& bloom, std::span<const KeyHash> hashes, std::span<Answer> answers) {
      std::size_t unsettled = bloom->add(hashes, answers);
      while (unsettled > 0 && goal_.grow) {
        const auto layers = bloom->layers();
        bloom->grow({next_layer(goal_, layers.size(), layers.back().geometry).value()});
        unsettled = bloom->add(hashes, answers);
      }
      refused += unsettled;
    });
    return refused;
  }

  double share_present(std::uint64_t first, std::uint64_t count) {
    std::ptrdiff_t present = 0;
    for_batches(first, count,
                [&](AnyState& bloom, std::span<const KeyHash> hashes, std::span<Answer> answers) {
                  bloom->check(hashes, answers);
                  present += std::ranges::count(answers, Answer::yes);
                });
    return static_cast<double>(present) / static_cast<double>(count);
  }

  [[nodiscard]] const AnyState& first_partition() const { return partitions_.front(); }

 private:
  template <class Action>
  void for_batches(std::uint64_t first, std::uint64_t count, Action action) {
    constexpr std::size_t most = 1000;
    std::array<std::array<char, 20>, most> texts;
    std::array<std::string_view, most> keys;
    std::array<std::uint32_t, most> partition_of_key;
    std::array<KeyHash, most> hashes;
    std::array<Answer, most> answers;
    for (std::uint64_t done = 0; done < count; done += most) {
      const std::size_t size = std::min<std::size_t>(most, count - done);
      for (std::size_t i = 0; i < size; ++i) {
        keys[i] = {texts[i].begin(), std::to_chars(texts[i].begin(), texts[i].end(), first + done + i).ptr};
      }
      hash_keys(std::span{keys}.first(size), seed_, static_cast<std::uint32_t>(partitions_.size()),
                partition_of_key, hashes);
      const std::size_t run = partitions_.size() == 1 ? size : 1;
      for (std::size_t i = 0; i < size; i += run) {
        action(partitions_[partition_of_key[i]], std::span{hashes}.subspan(i, run),
               std::span{answers}.first(run));
      }
    }
  }

  Goal goal_;
  std::uint64_t seed_;
  std::vector<AnyState> partitions_;
};

void expect_promise_kept(const Goal& goal, std::uint64_t keys, std::uint64_t strangers, double most_bits) {
  Filter filter{goal};
  ASSERT_EQ(filter.add(keys), 0);
  EXPECT_EQ(filter.share_present(0, keys), 1);
  EXPECT_LE(filter.share_present(first_stranger, strangers), goal.error_rate);
  EXPECT_LE(static_cast<double>(filter.first_partition()->bytes() * 8) / static_cast<double>(keys),
            most_bits);
}

TEST(Accuracy, AMillionKeysAtOnePercentWithoutGrowth) {
  expect_promise_kept({.capacity = 1'000'000, .error_rate = 0.01, .grow = false}, 1'000'000, 1'000'000, 10.4);
}

TEST(Accuracy, AMillionKeysAtOnePercentWithTheDefaults) {
  expect_promise_kept({.capacity = 1'000'000, .error_rate = 0.01}, 1'000'000, 1'000'000, 11.0);
}

TEST(Accuracy, TwoHundredThousandKeysAtOneInTenThousand) {
  expect_promise_kept({.capacity = 200'000, .error_rate = 1e-4, .grow = false}, 200'000, 5'000'000, 21);
}

TEST(Accuracy, AFilterForAThousandKeysGrownToAMillion) {
  expect_promise_kept({.capacity = 1000, .error_rate = 0.01}, 1'000'000, 1'000'000, 35);
}

TEST(Accuracy, AFilterForOneKeyAtOneInTenMillion) {
  expect_promise_kept({.capacity = 1, .error_rate = 1e-7, .grow = false}, 1, 10'000'000, 512);
  expect_promise_kept({.capacity = 1, .error_rate = 1e-7}, 1000, 2'000'000, 128);
}

TEST(Accuracy, AFilterThatGrowsInEqualStepsAtTheLoosestRate) {
  expect_promise_kept({.capacity = 500, .error_rate = 0.5, .expansion = 1}, 50'000, 50'000, 40);
}

TEST(Accuracy, AThousandKeysOverSixtyFourPartitionsAreAllAcceptedWhateverTheSeed) {
  for (std::uint64_t seed = 0; seed < 100; ++seed) {
    Filter filter{{.capacity = 1000, .error_rate = 0.01, .grow = false, .partitions = 64}, seed};
    ASSERT_EQ(filter.add(1000), 0);
    ASSERT_EQ(filter.share_present(0, 1000), 1);
    ASSERT_LE(filter.share_present(first_stranger, 5000), 0.01);
  }
}

TEST(Accuracy, SmallFiltersKeepTheRateWhateverTheSeed) {
  for (const std::uint64_t capacity : {30U, 100U, 300U, 1000U}) {
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
      Filter filter{{.capacity = capacity, .error_rate = 0.01, .grow = false}, seed};
      filter.add(2 * capacity);
      ASSERT_LE(filter.share_present(first_stranger, 20'000), 0.01) << capacity << " keys, seed " << seed;
    }
  }
}

// False positives are not counted, so at a loose rate many more keys than the capacity get in.
TEST(Accuracy, AFilterFilledUntilItRefusesTookItsCapacityAndKnowsItsRate) {
  for (const double rate : {0.5, 0.1, 0.01}) {
    SCOPED_TRACE(rate);
    Filter filter{{.capacity = 200'000, .error_rate = rate, .grow = false}};
    EXPECT_GT(filter.add(300'000), 0);
    const LayerState layer = filter.first_partition()->layers().front();
    EXPECT_EQ(layer.count, 200'000);
    const double measured = filter.share_present(first_stranger, 1'000'000);
    EXPECT_LE(measured, rate);
    EXPECT_NEAR(measured / estimated_error_rate(layer.geometry, layer.count), 1, 0.1);
  }
}

// Blocks are independent, so a sample of them shows the rate of all. Of the keys that would fill the layer,
// only those that fall in its last 1/256 are added, which spares half a gigabyte.
TEST(Accuracy, APartitionOfMoreThanTwoToTheThirtyTwoBits) {
  constexpr std::uint64_t capacity = 420'000'000;
  const LayerGeometry layer =
      plan({.capacity = capacity, .error_rate = 0.01, .grow = false, .partitions = 1}).value().first_layer;
  ASSERT_EQ(layer.blocks_per_key, 1);
  const std::uint64_t first_block = layer.blocks - layer.blocks / 256;
  ASSERT_GT(first_block * block_bytes * 8, std::uint64_t{1} << 32);

  const auto sampled = [first_block, blocks = layer.blocks](std::uint64_t first, std::uint64_t count) {
    std::vector<KeyHash> hashes;
    for (std::uint64_t key = first; key < first + count; ++key) {
      const std::uint64_t spread = key * 0xd6e8feb86659fd93;
      const KeyHash hash = (spread ^ (spread >> 32)) * 0xd6e8feb86659fd93;
      if (probe(hash, first_salt(0), blocks).block >= first_block) {
        hashes.push_back(KeyHash{hash});
      }
    }
    return hashes;
  };
  const std::vector<KeyHash> members = sampled(0, capacity);
  EXPECT_NEAR(static_cast<double>(members.size()) * 256 / capacity, 1, 0.01);

  AnyState bloom;
  bloom->grow({layer});
  std::vector<Answer> answers(members.size());
  ASSERT_EQ(bloom->add(members, answers), 0);
  bloom->check(members, answers);
  EXPECT_EQ(std::ranges::count(answers, Answer::yes), members.size());
  const std::vector<PageId> pages = bloom->take_changed_pages();
  EXPECT_EQ(pages.front().page, first_block * block_bytes / page_bytes);
  EXPECT_EQ(pages.size(), layer.pages() - pages.front().page);

  const std::vector<KeyHash> strangers = sampled(first_stranger, capacity / 8);
  answers.resize(strangers.size());
  bloom->check(strangers, answers);
  EXPECT_LE(std::ranges::count(answers, Answer::yes), strangers.size() / 100);
}

}  // namespace
}  // namespace bloomery::filter
