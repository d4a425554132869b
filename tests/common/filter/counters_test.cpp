#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "tests/common/filter/library_helpers.hpp"

// What the layout `counters` does about counters that are stuck at their top.
namespace bloomery::filter {
namespace {

using namespace test;
using testing::HasSubstr;

Filter counters_for(std::uint64_t capacity, double rate = 0.01) {
  Options options = options_for(Type::counting, capacity, rate);
  options.layout = Layout::counters;
  return Filter{options};
}

// Keys come eight times each and all leave, so a counter sticks where two of them meet.
Filter worn_filter(std::uint64_t rounds, std::uint64_t first_key = 0) {
  Filter filter = counters_for(10'000);
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const Keys keys{first_key + round * 600, 600};
    for (int time = 0; time < 8; ++time) filter.add(keys);
    for (int time = 0; time < 8; ++time) filter.remove(keys);
  }
  return filter;
}

void expect_rate_when_full(Filter& filter) {
  EXPECT_THAT(refusal([&] { filter.add(Keys{5'000'000, 10'001}); }), HasSubstr("full"));
  EXPECT_EQ(filter.count(), 10'000U);
  const double rate = measured_rate(filter);
  EXPECT_LE(rate, 0.01);
  EXPECT_GE(rate, 0.005);
  EXPECT_NEAR(filter.estimated_error_rate(), rate, rate / 5);
}

// The same wear on a partition, by version 1's rules.
constexpr LayerGeometry worn_geometry{438, 10'000, 1, KindId::counters};

AnyState worn_by_version_1(std::uint64_t rounds) {
  AnyState state = AnyState::start(worn_geometry);
  std::mt19937_64 random{1};
  std::vector<KeyHash> hashes(1000);
  std::vector<Answer> answers(hashes.size());
  for (std::uint64_t round = 0; round < rounds; ++round) {
    std::ranges::generate(hashes, std::ref(random));
    for (int time = 0; time < 8; ++time) state->add(hashes, answers, Overfill::allowed);
    for (int time = 0; time < 8; ++time) state->remove(hashes, answers, Overfill::allowed);
  }
  return state;
}

AnyState restarted(const AnyState& state) {
  AnyState copy = kind_of(KindId::counters).make_state(state->layers());
  state->for_each_piece([&](const Piece& piece) {
    for (const Page& page : piece.pages) EXPECT_TRUE(copy->restore_page(page.id, page.view()));
  });
  return copy;
}

std::vector<KeyHash> hashes_from(std::uint64_t seed, std::size_t count) {
  std::vector<KeyHash> hashes(count);
  std::ranges::generate(hashes, std::mt19937_64{seed});
  return hashes;
}

std::size_t refused_of(AnyState& state, const std::vector<KeyHash>& hashes,
                       Overfill overfill = Overfill::refused) {
  std::vector<Answer> answers(hashes.size());
  return state->add(hashes, answers, overfill);
}

double rate_of(const AnyState& state) {
  std::vector<Answer> answers(200'000);
  state->check(hashes_from(99, answers.size()), answers);
  return static_cast<double>(std::ranges::count(answers, Answer::yes)) / static_cast<double>(answers.size());
}

TEST(StuckCounters, LeaveTheFilterFullBeforeItPassesItsRate) {
  for (const std::uint64_t rounds : {0, 50, 200}) {
    SCOPED_TRACE(rounds);
    Filter filter = worn_filter(rounds);
    Filter imported = from_file(file_of(filter));
    expect_rate_when_full(filter);
    expect_rate_when_full(imported);
    EXPECT_TRUE(file_of(filter) == file_of(imported));
  }
}

TEST(StuckCounters, CountInAMergeAsTheyDidInBothFilters) {
  Filter into = worn_filter(100);
  const Filter from = worn_filter(100, 1'000'000);
  const std::uint64_t sum = into.count() + from.count();
  ASSERT_GT(sum, 1000U);
  into.merge(from);
  EXPECT_NEAR(into.count(), sum, sum * 0.02);
  expect_rate_when_full(into);
  EXPECT_THAT(refusal([&] { into.merge(from); }), HasSubstr("capacity"));
}

TEST(StuckCounters, OfOneKeyTakeTheRoomOfOneAndCountAs15) {
  Filter filter = counters_for(15);
  for (std::uint32_t time = 1; time <= 15; ++time) {
    filter.add("hot");
    EXPECT_EQ(filter.count("hot"), time);
  }
  for (int time = 0; time < 15; ++time) EXPECT_TRUE(filter.remove("hot"));
  for (int time = 0; time < 1000; ++time) EXPECT_FALSE(filter.add("hot"));
  EXPECT_EQ(filter.count("hot"), 15U);
  EXPECT_EQ(filter.count(), 1U);
  EXPECT_EQ(refusal([&] { filter.add(Keys{0, 13}); }), "");
}

TEST(StuckCounters, ThatVersion1LeftAreFoundInThePages) {
  AnyState old = worn_by_version_1(100);
  ASSERT_LT(old->count(), 100U);
  AnyState upgraded = restarted(old);
  const std::vector<KeyHash> fresh = hashes_from(2, 10'000);
  EXPECT_GT(refused_of(upgraded, fresh), 2000U);
  EXPECT_LE(rate_of(upgraded), 0.01);

  refused_of(old, fresh, Overfill::allowed);
  const double rate = rate_of(old);
  EXPECT_GT(rate, 0.02);
  EXPECT_NEAR(restarted(old)->estimated_error_rate(), rate, rate / 5);
}

TEST(StuckCounters, ThatVersion1LeftUncountedDoNotPassInAMerge) {
  const AnyState old = worn_by_version_1(100);
  AnyState into = AnyState::start(worn_geometry);
  ASSERT_EQ(refused_of(into, hashes_from(2, 9000)), 0U);
  const std::uint64_t digest = into->digest();
  EXPECT_FALSE(into->has_room_for(*old, {}));
  EXPECT_FALSE(into->unite(old->cut({}, 16).piece));
  EXPECT_EQ(into->digest(), digest);

  AnyState empty = AnyState::start(worn_geometry);
  EXPECT_TRUE(empty->unite(old->cut({}, 16).piece));
  EXPECT_GT(empty->count(), 2000U);
}

TEST(StuckCounters, NoLongerFillAFilterThatVersion1LeftFull) {
  AnyState state = AnyState::start({1, 15, 1, KindId::counters});
  const std::vector<KeyHash> hot(15, 7);
  std::vector<Answer> answers(hot.size());
  state->add(hot, answers, Overfill::allowed);
  state->remove(hot, answers, Overfill::allowed);
  EXPECT_EQ(refused_of(state, {8}, Overfill::allowed), 1U);
  EXPECT_EQ(state->shortage({.grow = false}, hot), Shortage::capacity);
  EXPECT_EQ(refused_of(state, hashes_from(1, 13)), 0U);
}

// The figures are those of the first release's code.
TEST(StuckCounters, ChangeNothingInTheEntriesOfVersion1) {
  AnyState state = AnyState::start({40, 2000, 1, KindId::counters});
  std::mt19937_64 random{1};
  std::uint64_t checksum = 0;
  const auto note = [&checksum](auto answer) { checksum = checksum * 31 + static_cast<unsigned>(answer); };
  std::vector<KeyHash> hashes(900);
  std::vector<Answer> answers(hashes.size());
  for (std::uint64_t round = 0; round < 60; ++round) {
    std::ranges::generate(hashes, [&] { return round * 50 + random() % 100; });
    state->add(hashes, answers, Overfill::allowed);
    std::ranges::for_each(answers, note);
    state->remove(hashes, answers, Overfill::allowed);
    std::ranges::for_each(answers, note);
    if (round % 10 == 1) note(state->unite(state->cut({}, 1).piece, Overfill::allowed));
  }
  EXPECT_EQ(checksum, 0xaf29ee53d203f084);
  EXPECT_EQ(state->count(), 1440U);
  EXPECT_EQ(state->digest(), 0x67839ccdecac7ce1);
}

}  // namespace
}  // namespace bloomery::filter
