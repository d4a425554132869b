#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bloomery/filter.hpp>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <sstream>

#include "tests/common/filter/keys.hpp"

namespace bloomery::filter {
namespace {

using test::Keys;
using testing::Each;
using testing::HasSubstr;

Options options_for(Type type, std::uint64_t capacity, double rate = 0.01) {
  return {.capacity = capacity,
          .error_rate = rate,
          .type = type,
          .seed = type == Type::classic ? 0 : 7,
          .window_seconds = type == Type::rolling ? 60U : 0U};
}

double share_present(const Filter& filter, const Keys& keys) {
  const std::vector<bool> present = filter.check(keys);
  return static_cast<double>(std::count(present.begin(), present.end(), true)) / present.size();
}

double measured_rate(const Filter& filter) {
  static const Keys strangers{1'000'000'000, 200'000};
  return share_present(filter, strangers);
}

std::string file_of(const Filter& filter, FileFormat format = FileFormat::bloomery) {
  std::ostringstream out;
  filter.write(out, format);
  return out.str();
}

Filter from_file(const std::string& file, FileFormat format = FileFormat::bloomery) {
  std::istringstream in{file};
  in.exceptions(std::ios::failbit | std::ios::badbit);
  return Filter::read(in, format);
}

std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const FilterError& error) {
    return error.what();
  }
  return "";
}

class EachType : public testing::TestWithParam<Type> {};
INSTANTIATE_TEST_SUITE_P(Filter, EachType,
                         testing::Values(Type::bloom, Type::counting, Type::rolling, Type::classic));

TEST_P(EachType, KeepsItsRateAtCapacity) {
  for (const auto& [capacity, rate] : {std::pair{20'000, 0.01}, {10'000, 0.5}, {5000, 1e-3}, {30, 1e-4}}) {
    Options options = options_for(GetParam(), capacity, rate);
    options.grow = false;
    Filter filter{options};
    // The worst for a rolling filter is that every generation is full.
    for (std::uint64_t turn = 0; turn < (GetParam() == Type::rolling ? live_generations : 1); ++turn) {
      if (turn > 0) filter.rotate();
      const Keys keys{turn * capacity, options.capacity};
      filter.add(keys);
      EXPECT_EQ(share_present(filter, keys), 1);
    }
    const double measured = measured_rate(filter);
    EXPECT_LE(measured, rate) << capacity;
    EXPECT_LE(filter.estimated_error_rate(), rate);
    if (capacity >= 10'000) EXPECT_NEAR(filter.estimated_error_rate(), measured, rate / 8);
    EXPECT_THAT(refusal([&] { filter.add(Keys{500'000, options.capacity}); }), HasSubstr("full"));
    EXPECT_LE(measured_rate(filter), rate) << "once it refuses, of " << capacity;
  }
}

// Random adds, removes, rotations and trips through a file.
TEST_P(EachType, NeverDeniesAKeyOfTheExactSet) {
  const Type type = GetParam();
  const bool grows = type == Type::bloom || type == Type::rolling;
  for (std::uint32_t seed = 1; seed <= 3; ++seed) {
    Options options = options_for(type, grows ? 40 : 3000, 0.05);
    options.partitions = type == Type::classic ? 1 : seed;
    Filter filter{options};
    std::map<std::string, int> exact;  // adds that are left, or for a rolling filter rotations
    std::mt19937_64 random{seed};
    for (int step = 0; step < 100; ++step) {
      const Keys keys{random() % 1500, random() % 50};
      const std::vector<bool> added = filter.add(keys);
      for (std::size_t i = 0; i < added.size(); ++i) {
        int& left = exact[keys.texts[i]];
        ASSERT_FALSE(added[i] && left > 0);
        left = type == Type::rolling ? live_generations : left + 1;
      }
      const bool rotating = type == Type::rolling && step % 4 == 0;
      if (rotating) filter.rotate();
      for (auto& [key, left] : exact) {
        if (rotating) --left;
        if (type != Type::counting || random() % 30 != 0) continue;
        ASSERT_TRUE(filter.remove(key));
        --left;
      }
      std::erase_if(exact, [](const auto& entry) { return entry.second == 0; });
      if (step % 10 == 0) filter = from_file(file_of(filter));
      for (const auto& [key, left] : exact) ASSERT_TRUE(filter.check(key)) << key << " at step " << step;
    }
    if (type != Type::counting) EXPECT_NEAR(filter.count(), exact.size(), exact.size() * 0.06);
    EXPECT_LE(share_present(filter, Keys{10'000, 20'000}), 0.05);
  }
}

TEST_P(EachType, ComesBackFromItsFileUnchanged) {
  Filter filter{options_for(GetParam(), 50'000)};
  filter.add(Keys{0, 30'000});
  const Filter copy = from_file(file_of(filter));
  EXPECT_EQ(copy.options(), filter.options());
  EXPECT_EQ(copy.count(), filter.count());
  EXPECT_TRUE(file_of(copy) == file_of(filter));
  const Keys some{25'000, 20'000};
  EXPECT_EQ(copy.check(some), filter.check(some));
}

TEST_P(EachType, HasAFileAtTheEndsOfEveryRange) {
  for (const std::uint64_t capacity : {1, 2, 77, 100'000}) {
    for (const double rate : {0.5, 0.01, 1e-9}) {
      EXPECT_EQ(from_file(file_of(Filter{options_for(GetParam(), capacity, rate)})).count(), 0U);
    }
  }
}

TEST(Counting, ACounterAtItsTopStaysAndAnAbsentKeyIsLeftAlone) {
  Filter filter{options_for(Type::counting, 100)};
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

TEST(Merge, CountAndRateDescribeTheUnion) {
  for (const Type type : {Type::bloom, Type::classic}) {
    Filter into{options_for(type, 50'000)};
    Filter from = Filter::like(into);
    into.add(Keys{0, 30'000});
    from.add(Keys{15'000, 30'000});
    for (int time = 0; time < 2; ++time) {
      into.merge(from);
      EXPECT_EQ(share_present(into, Keys{0, 45'000}), 1);
      EXPECT_NEAR(into.count(), 45'000, 450);
    }
    EXPECT_NEAR(into.estimated_error_rate(), measured_rate(into), 0.001);

    from.add(Keys{100'000, 10'000});
    const std::string before = file_of(into);
    EXPECT_THAT(refusal([&] { into.merge(from); }), HasSubstr("exceed the capacity"));
    EXPECT_TRUE(file_of(into) == before);
  }
}

TEST(Merge, OfCountingFiltersIsAsIfEveryAddWentToOne) {
  Filter into{options_for(Type::counting, 5000)};
  Filter from = Filter::like(into);
  Filter both = Filter::like(into);
  for (Filter* filter : {&into, &both}) filter->add(Keys{0, 2000});
  for (Filter* filter : {&from, &both}) filter->add(Keys{1000, 2000});
  into.merge(from);
  EXPECT_TRUE(file_of(into) == file_of(both));
  for (int time = 0; time < 8; ++time) into.add("hot"), from.add("hot");
  into.remove(Keys{0, 2000});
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
  EXPECT_THAT(refusal([] { Filter{{.type = Type::counting, .grow = true}}; }), HasSubstr("grow"));
  EXPECT_THAT(refusal([] { Filter{{.type = Type::rolling}}; }), HasSubstr("window_seconds"));
  EXPECT_THAT(refusal([] { Filter{}.remove("a"); }), HasSubstr("counting"));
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
