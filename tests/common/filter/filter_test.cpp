#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bloomery/filter.hpp>
#include <cmath>
#include <map>

#include "tests/common/filter/library_helpers.hpp"

namespace bloomery::filter {
namespace {

using namespace test;
using testing::Each;
using testing::HasSubstr;

constexpr std::array counting_layouts{Layout::hashes, Layout::fingerprints, Layout::counters};

Options counting_in(Layout layout, std::uint64_t capacity, double rate = 0.01) {
  Options options = options_for(Type::counting, capacity, rate);
  options.layout = layout;
  return options;
}

TEST(Counting, EveryLayoutCountsAKeysAddsLessItsRemoves) {
  for (const Layout layout : counting_layouts) {
    for (const std::uint32_t partitions : {1, 5}) {
      Options options = counting_in(layout, 60'000, 1e-9);
      options.partitions = partitions;
      Filter filter{options};
      for (const std::uint64_t keys : {9000, 6000, 3000}) filter.add(Keys{0, keys});
      filter.remove(Keys{0, 1000});
      std::vector<std::uint32_t> expected(12'000);
      for (std::uint32_t key = 0; key < expected.size(); ++key)
        expected[key] = key < 1000 ? 2 : 3 - key / 3000;
      EXPECT_TRUE(filter.count(Keys{0, expected.size()}) == expected) << name_of(layout) << ' ' << partitions;
      EXPECT_EQ(filter.count("1000"), 3U);
    }
  }
}

TEST(Counting, ACounterAtItsTopStaysAndAnAbsentKeyIsLeftAlone) {
  Filter filter{counting_in(Layout::counters, 100)};
  const Keys others{0, 80};
  filter.add(others);
  const std::string before = file_of(filter);
  EXPECT_FALSE(filter.remove("stranger"));
  EXPECT_EQ(file_of(filter), before);
  for (int time = 0; time < 1000; ++time) EXPECT_EQ(filter.add("hot"), time == 0);
  for (int time = 0; time < 1000; ++time) EXPECT_TRUE(filter.remove("hot"));
  EXPECT_THAT(filter.check(others), Each(true));
}

TEST(Rolling, AKeyGoesAWindowAfterItsLastAddAndMemoryIsSteady) {
  Filter filter{options_for(Type::rolling, 5000)};
  const std::uint64_t bytes = filter.bytes();
  for (std::uint64_t turn = 0; turn < 30; ++turn) {
    filter.add(Keys{turn * 1000, 1000});
    if (turn == 0 || turn == 4) EXPECT_EQ(filter.add("alice"), turn == 0);
    EXPECT_EQ(filter.check("alice"), turn <= 4 + rotations_per_window) << turn;
    EXPECT_EQ(filter.bytes(), bytes);
    filter.rotate();
  }
  EXPECT_NEAR(filter.count(), 5000, 50);
}

TEST(Rolling, KeepsItsRateWhenEveryGenerationHasGrown) {
  Filter filter{options_for(Type::rolling, 1000)};
  for (std::uint64_t turn = 0; turn < 8; ++turn) {
    filter.rotate();
    filter.add(Keys{turn * 3750, 3750});
  }
  EXPECT_LE(measured_rate(filter), 0.01);
}

TEST(Merge, OfCountingFiltersIsAsIfEveryAddWentToOne) {
  for (const Layout layout : counting_layouts) {
    Filter into{counting_in(layout, 5000)};
    Filter from = Filter::like(into);
    Filter both = Filter::like(into);
    for (Filter* filter : {&into, &both}) filter->add(Keys{0, 2000});
    for (Filter* filter : {&from, &both}) filter->add(Keys{1000, 2000});
    into.merge(from);
    EXPECT_TRUE(file_of(into) == file_of(both)) << name_of(layout);
  }
}

TEST(Merge, LeavesACounterThatPassesItsTopThere) {
  Filter into{counting_in(Layout::counters, 5000)};
  Filter from = Filter::like(into);
  for (int time = 0; time < 8; ++time) into.add("hot"), from.add("hot");
  into.merge(from);
  for (int time = 0; time < 20; ++time) EXPECT_TRUE(into.remove("hot"));
}

TEST(Merge, TakesTheLayersOfAGrownFilter) {
  Options options = options_for(Type::bloom, 1000);
  options.partitions = 3;
  Filter into{options};
  Filter from{options};
  from.add(Keys{0, 10'000});
  into.merge(from);
  EXPECT_TRUE(file_of(into) == file_of(from));
}

TEST(Merge, NamesTheSettingThatDiffers) {
  const std::map<std::string, void (*)(Options&)> changes{
      {"type differs: bloom in the target and counting", [](Options& o) { o.type = Type::counting; }},
      {"capacity differs: 100 in the target and 200", [](Options& o) { o.capacity = 200; }},
      {"error_rate differs: 0.01 in the target and 0.02", [](Options& o) { o.error_rate = 0.02; }},
      {"grow differs", [](Options& o) { o.grow = false; }},
      {"expansion differs", [](Options& o) { o.expansion = 3; }},
      {"capacity or expansion differs", [](Options& o) { o.expansion = 0; }},
      {"partitions differs", [](Options& o) { o.partitions = 2; }},
      {"seed differs", [](Options& o) { o.seed = 8; }}};
  for (const auto& [words, change] : changes) {
    Options options = options_for(Type::bloom, 100);
    Filter into{options};
    change(options);
    EXPECT_THAT(refusal([&] { into.merge(Filter{options}); }), HasSubstr(words));
  }
}

TEST(Filter, NamesWhatIsWrong) {
  EXPECT_THAT(refusal([] { Filter{{.capacity = 0}}; }), HasSubstr("capacity"));
  EXPECT_THAT(refusal([] { Filter{{.error_rate = std::nan("")}}; }), HasSubstr("error_rate"));
  EXPECT_THAT(refusal([] { Filter{{.type = Type::classic, .grow = true}}; }), HasSubstr("grow"));
  EXPECT_THAT(refusal([] { Filter{{.type = Type::rolling}}; }), HasSubstr("window_seconds"));
  EXPECT_THAT(refusal([] { Filter{}.remove("a"); }), HasSubstr("counting"));
  EXPECT_THAT(refusal([] { static_cast<void>(Filter{{.type = Type::set}}.count("a")); }),
              HasSubstr("counting"));
  EXPECT_THAT(refusal([] { file_of(Filter{}, FileFormat::guava); }), HasSubstr("classic"));
}

TEST(GuavaFile, OtherFilesAreRefusedByName) {
  const Filter filter{options_for(Type::classic, 10)};
  const std::string file = file_of(filter, FileFormat::guava);
  const auto fault = [](const std::string& bytes) {
    return refusal([&] { from_file(bytes, FileFormat::guava); });
  };
  EXPECT_EQ(fault(file), "");
  for (std::size_t at = 1; at < file.size(); ++at)
    EXPECT_THAT(fault(file.substr(0, at)), HasSubstr("cut short"));
  EXPECT_THAT(fault(file + '\n'), HasSubstr("more bytes follow"));
  EXPECT_THAT(fault('\0' + file.substr(1)), HasSubstr("MITZ_32"));
  EXPECT_THAT(fault("\1\7\xff\xff\xff\xff"), HasSubstr("no Guava filter"));
  EXPECT_THAT(fault(file_of(filter)), HasSubstr("Bloomery export"));
  EXPECT_THAT(refusal([&] { from_file(file); }), HasSubstr("Guava"));
}

}  // namespace
}  // namespace bloomery::filter
