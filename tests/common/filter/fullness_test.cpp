// When a layer is full, and what follows it.

#include <gtest/gtest.h>

#include <bloomery/filter.hpp>
#include <cmath>
#include <fstream>
#include <sstream>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"
#include "tests/common/filter/keys.hpp"

namespace bloomery::filter {
namespace {

using test::Keys;

Filter from_guava(std::uint32_t words, int hashes, char bits = 0) {
  std::string file{'\1', static_cast<char>(hashes)};
  for (int shift = 24; shift >= 0; shift -= 8) file += static_cast<char>(words >> shift);
  std::istringstream in{file + std::string(words * std::size_t{8}, bits)};
  return Filter::read(in, FileFormat::guava);
}

Filter copy_of(const Filter& filter) {
  std::stringstream file;
  filter.write(file, FileFormat::bloomery);
  return Filter::read(file, FileFormat::bloomery);
}

template <class Action>
bool is_full(Action action) {
  try {
    action();
  } catch (const FilterError& error) {
    return error.code() == FilterError::Code::full;
  }
  return false;
}

TEST(GuavaLimit, AnImportAndOneLikeItAreFullAtTheirCapacityAndKeepTheirRate) {
  const Keys strangers{1'000'000'000, 100'000};
  for (const int hashes : {1, 3, 7}) {
    const Filter imported = from_guava(1500, hashes);
    const Options options = imported.options();
    EXPECT_EQ(options.error_rate, std::exp2(-hashes));
    const Keys too_many{0, 2 * options.capacity};
    for (const auto make : {copy_of, Filter::like}) {
      Filter filter = make(imported);
      EXPECT_TRUE(is_full([&] { filter.add(too_many); }));
      EXPECT_EQ(filter.count(), options.capacity);
      EXPECT_FALSE(filter.add("0")) << "a key that it holds needs no room";
      const std::vector<bool> present = filter.check(strangers);
      const double rate =
          static_cast<double>(std::count(present.begin(), present.end(), true)) / present.size();
      EXPECT_NEAR(rate, options.error_rate, 0.12 * options.error_rate) << hashes;
    }
  }
}

TEST(GuavaLimit, IsJustShortOfTheRateUnlessTheFilterIsTooSmallToEverHaveHadIt) {
  for (std::uint32_t hashes = 1; hashes <= 24; ++hashes) {
    for (std::uint64_t words = std::uint64_t{4} << hashes; words < 100'000'000; words *= 7) {
      const LayerGeometry layer{words, max_capacity, hashes, KindId::classic};
      const double share = estimated_error_rate(layer, layer.limit()) * std::exp2(hashes);
      EXPECT_TRUE(share > 0.95 && share <= 1) << hashes << " hashes, " << words << " words: " << share;
    }
  }
  EXPECT_GT(from_guava(10, 20).options().error_rate, 1e-3);
}

TEST(GuavaLimit, AFileThatIsOverItsRateIsReadWholeAndTakesNoMore) {
  Filter filter = copy_of(from_guava(100, 7, '\x77'));
  EXPECT_GT(filter.estimated_error_rate(), 0.1);
  EXPECT_TRUE(is_full([&] { filter.add(Keys{0, 100}); }));
  EXPECT_TRUE(is_full([&] { Filter::like(filter).merge(filter); }));
}

TEST(GuavaLimit, AUnionOverTheRateIsRefused) {
  Filter one = from_guava(1500, 7);
  Filter other = Filter::like(one);
  one.add(Keys{0, 6000});
  other.add(Keys{6000, 3000});
  one.merge(other);
  other.add(Keys{9000, 3000});
  EXPECT_TRUE(is_full([&] { one.merge(other); }));
}

TEST(SmallerLayers, FillMostOfTheRoomAndKeepTheSumOfTheRates) {
  for (const double rate : {0.1, 0.01, 1e-9}) {
    const Goal goal{.capacity = 1000, .error_rate = rate, .partitions = 1};
    LayerGeometry last = plan(goal).value().first_layer;
    std::uint64_t room = 10'000'000;
    double sum = estimated_error_rate(last, last.capacity);
    for (std::size_t index = 1; const auto next = next_layer(goal, index, last, room); ++index) {
      ASSERT_TRUE(next->valid() && next->bytes() <= room);
      room -= next->bytes();
      sum += estimated_error_rate(last = *next, next->capacity);
    }
    EXPECT_LT(room, 10'000U);
    EXPECT_LE(sum, rate);
  }
}

std::ptrdiff_t mappings() {
  std::ifstream maps{"/proc/self/maps"};
  return std::count(std::istreambuf_iterator<char>{maps}, {}, '\n');
}

TEST(Memory, LargeLayersShareTheirMappings) {
  std::vector<AnyState> partitions(200);
  const std::ptrdiff_t before = mappings();
  for (AnyState& bloom : partitions)
    bloom = filter::AnyState::start({.blocks = 40'000, .capacity = 1000, .blocks_per_key = 1});
  EXPECT_LE(mappings() - before, 50);
}

}  // namespace
}  // namespace bloomery::filter
