#include "common/filter/core/transition.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bloomery/filter.hpp>
#include <random>
#include <sstream>

#include "common/filter/core/export_file.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {
namespace {

using namespace std::chrono_literals;

// A partition that has had three generations of `before`, and three of `after`.
class ChangedPartition : public testing::TestWithParam<KindId> {
 protected:
  ChangedPartition() {
    for (int generation = 0; generation < 6; ++generation) {
      state->rotate(generation < 3 ? plan(before).value().first_layer : first);
      fill();
    }
  }

  void fill() {
    std::vector<KeyHash> fresh(state->layers().back().geometry.limit());
    std::ranges::generate(fresh, std::ref(random));
    std::vector<Answer> answers(fresh.size());
    EXPECT_EQ(state->add(fresh, answers), 0);
    keys.insert(keys.end(), fresh.begin(), fresh.end());
  }

  [[nodiscard]] static double share_present(const AnyState& in, const std::vector<KeyHash>& hashes) {
    std::vector<Answer> answers(hashes.size());
    in->check(hashes, answers);
    return static_cast<double>(std::ranges::count(answers, Answer::yes)) / static_cast<double>(hashes.size());
  }

  [[nodiscard]] std::vector<Piece> pieces() const {
    std::vector<Piece> all;
    for (std::optional<PageId> next = PageId{}; next;) {
      Cut cut = state->cut(*next, 1);
      all.push_back(std::move(cut.piece));
      next = cut.next;
    }
    return all;
  }

  const Goal before{4000, 0.1, true, 2, 1, GetParam(), 500};
  const Goal after{8000, 0.001, true, 2, 1, GetParam(), 50};
  const LayerGeometry first = plan(after).value().first_layer;
  AnyState state = AnyState::start(plan(before).value().first_layer);
  std::mt19937_64 random{1};
  std::vector<KeyHash> keys;
};

TEST_P(ChangedPartition, KeepsItsKeysAndItsBoundUntilThatIsTheNewRate) {
  EXPECT_EQ(share_present(state, keys), 1);
  std::vector<KeyHash> strangers(100'000);
  std::ranges::generate(strangers, std::ref(random));
  EXPECT_GT(share_present(state, strangers), after.error_rate);
  const EarlierSettings earlier{state->generation() - 3, before.error_rate};
  double last_bound = before.error_rate;
  for (int rotation = 0; rotation < 4; ++rotation) {
    const double bound = earlier.error_rate_bound(after, state->layers());
    EXPECT_LT(share_present(state, strangers), bound);
    EXPECT_GT(std::exchange(last_bound, bound), bound);
    EXPECT_EQ(bound == after.error_rate, rotation == 3);
    state->rotate(first);
    fill();
  }
  EXPECT_TRUE(all_begin_with(state->layers(), first));
}

TEST_P(ChangedPartition, IsCopiedWholeByItsPiecesInAnyOrder) {
  std::vector<Piece> all = pieces();
  std::ranges::shuffle(all, random);
  AnyState copy = AnyState::start(first);
  for (const Piece& piece : all) {
    const std::uint64_t allowed = copy->bytes() + copy->bytes_to_load(piece).value();
    copy->load(piece);
    EXPECT_LE(copy->bytes(), allowed);
  }
  EXPECT_EQ(copy->digest(), state->digest());

  Piece other = all.front();
  other.pages.clear();
  other.layers.front().geometry = first;
  EXPECT_FALSE(copy->bytes_to_load(other));
  other.layers.front().count = other.layers.front().renewed = 0;
  copy->load(other);
  EXPECT_EQ(copy->digest(), state->digest());
}

TEST_P(ChangedPartition, AgesAtItsOldPaceWhileKeysWerePromisedThat) {
  Piece piece = state->cut({}, max_piece_pages).piece;
  const std::uint64_t oldest = piece.layers.front().generation;
  piece.rotates_in = 1s;
  piece.earlier = EarlierSettings{oldest + 2, before.error_rate, before.window_seconds, oldest + 2};
  for (const auto& [age, rotations] : {std::pair{100s, 1U}, {200s, 2U}, {201s, 3U}, {211s, 4U}}) {
    Piece aged = piece;
    ASSERT_TRUE(age_piece(aged, after, first, age));
    EXPECT_EQ(aged.layers.front().generation, oldest + rotations);
    EXPECT_EQ(aged.layers.back().geometry, first);
  }
}

TEST_P(ChangedPartition, GoesThroughTheLibraryWithItsLongerWindow) {
  ExportWriter writer;
  std::string file = writer.begin({.goal = after, .first_layer = first, .mixed_generations = true});
  for (Piece& piece : pieces()) {
    const std::uint64_t last = piece.layers.front().generation + 2;
    piece.earlier = EarlierSettings{last, before.error_rate, before.window_seconds, last};
    file += writer.write(piece);
  }
  std::istringstream in{file + writer.end()};
  std::stringstream again;
  Filter::read(in).write(again);
  const Filter read = Filter::read(again);
  EXPECT_EQ(read.options().window_seconds, before.window_seconds);
  EXPECT_EQ(read.options().error_rate, before.error_rate);
  EXPECT_EQ(read.count(), state->count());
}

INSTANTIATE_TEST_SUITE_P(Layouts, ChangedPartition,
                         testing::Values(KindId::rolling, KindId::ordered_rolling));

TEST(ShortMemory, GivesAGenerationFewerKeysAndTheSameRate) {
  const Goal goal{1'000'000, 1e-4, false, 2, 1, KindId::ordered_rolling, 50};
  const LayerGeometry smaller = smaller_first_layer(goal, plan(goal).value().first_layer, 10'000);
  EXPECT_LE(smaller.bytes(), 10'000);
  EXPECT_GT(smaller.bytes(), 4'000);
  EXPECT_LE(estimated_error_rate(smaller, smaller.limit()), goal.generation_rate());
}

}  // namespace
}  // namespace bloomery::filter
