// Partitions of the layout `ordered` that hold a span of each layer.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "common/filter/core/merge.hpp"
#include "common/filter/core/window.hpp"
#include "tests/common/filter/keys.hpp"

namespace bloomery::filter {
namespace {

using Hashes = std::vector<KeyHash>;

Goal ordered_goal(std::uint64_t capacity, double rate, bool grow = true) {
  return {capacity, rate, grow, 2, 1, KindId::ordered_bloom};
}

Hashes some_hashes(std::size_t count, std::uint64_t seed, Span span = {}) {
  std::mt19937_64 random{seed};
  Hashes hashes(count);
  for (KeyHash& hash : hashes) hash = span.first() | random() >> span.depth;
  return hashes;
}

Hashes those_of(Span span, Hashes hashes) {
  std::erase_if(hashes, [span](KeyHash hash) { return !span.has(hash); });
  return hashes;
}

Span span_of(const AnyState& state) { return state->layers().front().geometry.span(); }

void add_growing(AnyState& state, const Goal& goal, const Hashes& hashes) {
  std::vector<Answer> answers(hashes.size());
  for (std::size_t left = state->add(hashes, answers); left > 0;
       left = state->add_unsettled(hashes, answers)) {
    ASSERT_EQ(state->shortage(goal, {}), Shortage::memory);
    for (const LayerGeometry& layer : state->growth(goal, 1, UINT64_MAX).layers) state->grow({layer});
  }
}

std::vector<Answer> answers_of(const AnyState& state, const Hashes& hashes) {
  std::vector<Answer> answers(hashes.size());
  state->check(hashes, answers);
  return answers;
}

std::vector<Piece> pieces_over(const AnyState& state, Span span) {
  std::vector<Piece> pieces;
  for (std::optional<PageId> next = PageId{}; next;) {
    const Cut cut = state->cut(*next, 2);
    pieces.push_back(fixed_pages().reframe(cut.piece, span));
    EXPECT_TRUE(pieces.back().valid());
    next = cut.next;
  }
  return pieces;
}

AnyState copy_over(const AnyState& state, Span span) {
  AnyState copy = AnyState::start(state->layers().front().geometry.over(span));
  for (const Piece& piece : pieces_over(state, span)) copy->load(piece);
  return copy;
}

// The partitions of one origin.
struct Origin {
  explicit Origin(const Goal& wanted) : goal{wanted} {
    parts.push_back(AnyState::start(plan(goal).value().first_layer));
  }

  void add(const Hashes& hashes) {
    for (AnyState& part : parts) add_growing(part, goal, those_of(span_of(part), hashes));
  }

  void split() {
    for (const AnyState& parent : std::exchange(parts, {})) {
      for (const unsigned upper : {0U, 1U}) parts.push_back(copy_over(parent, span_of(parent).half(upper)));
    }
  }

  // In order.
  [[nodiscard]] Hashes present(const Hashes& hashes) const {
    Hashes found;
    for (const AnyState& part : parts) {
      const Hashes own = those_of(span_of(part), hashes);
      const std::vector<Answer> answers = answers_of(part, own);
      for (std::size_t i = 0; i < own.size(); ++i) {
        if (answers[i] == Answer::yes) found.push_back(own[i]);
      }
    }
    std::ranges::sort(found);
    return found;
  }

  [[nodiscard]] std::uint64_t count() const {
    std::uint64_t sum = 0;
    for (const AnyState& part : parts) sum += part->count();
    return sum;
  }

  Goal goal;
  std::vector<AnyState> parts;
};

TEST(LayerSpan, SplitsWithGrowthBetweenChangeNoAnswerOrCountAndKeepTheRate) {
  const Hashes strangers = some_hashes(100'000, 0);
  for (const Goal& goal :
       {ordered_goal(3, 0.3), ordered_goal(5000, 0.01), Goal{500, 0.05, true, 0, 1, KindId::ordered_bloom},
        Goal{20'000, 0.1, true, 2, 1, KindId::ordered_rolling, 60}}) {
    SCOPED_TRACE(goal.capacity);
    Origin origin{goal};
    for (unsigned depth = 0; depth < 5; ++depth) {
      const Hashes added = some_hashes(std::size_t{8000} << depth, depth + 1);
      origin.add(added);
      const Hashes mistaken = origin.present(strangers);
      const std::uint64_t count = origin.count();
      origin.split();
      EXPECT_TRUE(origin.present(strangers) == mistaken);
      EXPECT_EQ(origin.present(added).size(), added.size());
      EXPECT_EQ(origin.count(), count);

      const double measured = static_cast<double>(mistaken.size()) / static_cast<double>(strangers.size());
      EXPECT_LE(measured, goal.error_rate);
      double estimated = 0;
      for (const AnyState& part : origin.parts) estimated += part->estimated_error_rate();
      estimated /= static_cast<double>(origin.parts.size());
      EXPECT_LE(estimated, goal.error_rate);
      if (goal.capacity >= 5000) EXPECT_NEAR(estimated, measured, measured / 4);
      if (!goal.kind().can(Capability::rotate)) continue;
      for (AnyState& part : origin.parts) part->rotate();
    }
  }
}

// The layer is so crowded that a missing bit of a neighbour would show, and its last page is one block.
TEST(LayerSpan, AnswersAreTheSameDownToTheGreatestDepth) {
  for (const std::uint32_t blocks_per_key : {1U, 3U}) {
    AnyState whole = AnyState::start({2049, 200'000, blocks_per_key, KindId::ordered_bloom});
    add_growing(whole, {}, some_hashes(200'000 / blocks_per_key, 1));
    for (const KeyHash toward : {KeyHash{0}, KeyHash{0x3ff8'0000'0000'0000}, KeyHash{UINT64_MAX}}) {
      AnyState part = copy_over(whole, {});
      for (Span span; span.depth < Span::max_depth;) {
        span = span.half(span.half(1).has(toward) ? 1 : 0);
        part = copy_over(part, span);
        Hashes asked = some_hashes(500, span.depth, span);
        asked.insert(asked.end(), {span.first(), span.last()});
        ASSERT_EQ(answers_of(part, asked), answers_of(whole, asked)) << toward << " at " << int{span.depth};
      }
      EXPECT_LE(part->bytes(), 2 * page_bytes);
    }
  }
}

TEST(LayerSpan, APatchBringsAllBitsThatItsKeysCanReadAndMarksTheirPages) {
  for (const Goal& goal : {ordered_goal(10, 0.01), ordered_goal(9000, 1e-6)}) {
    AnyState parent = AnyState::start(plan(goal).value().first_layer);
    add_growing(parent, goal, some_hashes(5000, 1));
    const Span span{2, 1};
    AnyState patched = copy_over(parent, span);
    static_cast<void>(patched->take_changed_pages());
    const Hashes written = some_hashes(25'000, 2);
    add_growing(parent, goal, written);
    patched->apply(parent->patch_for(written, span));
    AnyState fresh = copy_over(parent, span);
    EXPECT_EQ(patched->layers(), fresh->layers());
    EXPECT_EQ(patched->digest(), fresh->digest());
    const std::vector<PageId> changed = patched->take_changed_pages();
    EXPECT_EQ(changed.back(), fresh->take_changed_pages().back());
    for (const PageId id : changed)
      EXPECT_EQ(test::page_of(patched, id).size(), page_size(patched->layers(), id));
  }
}

TEST(LayerSpan, HashesOfOtherSpansAndLayersThatAreNotThereDoNoHarm) {
  AnyState part = AnyState::start(LayerGeometry{100'000, 1000, 2, KindId::ordered_bloom}.over({3, 4}));
  const std::uint64_t empty = part->digest();
  const Patch patch{part->layers(), {0, UINT64_MAX, span_of(part).first()}, {0, 0, UINT32_MAX}};
  ASSERT_TRUE(patch.valid());
  part->apply(patch);
  EXPECT_EQ(part->digest(), empty);

  add_growing(part, {}, {0, UINT64_MAX});
  for (const PageId id : part->take_changed_pages()) EXPECT_TRUE(part->has_page(id));
}

TEST(LayerSpan, AMergeCountsEachKeyOnceHoweverBothHaveSplit) {
  for (const auto& [capacity, rate] : {std::pair{10'000U, 0.01}, {60'000U, 0.01}, {40'000U, 1e-6}}) {
    const Goal goal = ordered_goal(capacity, rate, false);
    const Hashes shared = some_hashes(capacity / 4, 1);
    for (const auto& [here, there] : {std::pair{0, 3}, {3, 0}, {3, 3}, {1, 2}}) {
      SCOPED_TRACE(testing::Message{} << capacity << " at depths " << here << " and " << there);
      const auto filled = [&](int depth, std::uint64_t seed) {
        Origin origin{goal};
        origin.add(shared);
        for (int level = 0; level < depth; ++level) origin.split();
        origin.add(some_hashes(shared.size(), seed));
        return origin;
      };
      Origin into = filled(here, 2);
      const Origin from = filled(there, 3);
      for (int time = 0; time < 2; ++time) {
        for (AnyState& target : into.parts) {
          for (const AnyState& source : from.parts) {
            if (!span_of(source).overlaps(span_of(target))) continue;
            for (const Piece& piece : pieces_over(source, span_of(target))) ASSERT_TRUE(target->unite(piece));
          }
        }
        EXPECT_NEAR(static_cast<double>(into.count()), capacity * 0.75,
                    capacity * (rate < 0.01 ? 0.12 : 0.03));
      }
      EXPECT_EQ(into.present(some_hashes(shared.size(), 3)).size(), shared.size());
    }
  }
}

TEST(LayerSpan, ASpanIsPartOfTheGeometry) {
  const LayerGeometry whole{5000, 1000, 1, KindId::ordered_bloom};
  EXPECT_FALSE(whole.over({1, 2}).valid());
  EXPECT_FALSE(whole.over({17, 0}).valid());
  EXPECT_FALSE((LayerGeometry{5000, 1000, 1}.over({1, 0}).valid()));
  EXPECT_FALSE(valid_layers(std::vector<LayerState>{{whole.over({1, 0})}, {whole.over({1, 1})}}));

  const std::vector<LayerState> upper{{whole.over({1, 1})}};
  EXPECT_EQ(page_size(upper, {0, 3}), 0);
  EXPECT_EQ(page_size(upper, {0, 4}), page_bytes);
  EXPECT_EQ(page_size(upper, {0, 9}), (5000 - 9 * page_blocks) * block_bytes);
  EXPECT_EQ(page_size(upper, {0, 10}), 0);

  const LayerGeometry tiny{1, 10, 1, KindId::ordered_bloom};
  EXPECT_NE(AnyState::start(tiny.over({1, 0}))->digest(), AnyState::start(tiny.over({1, 1}))->digest());
}

TEST(LayerSpan, ANewLayerKeepsTheSpanAndIsHalvedUntilItsWindowFits) {
  const Goal goal = ordered_goal(10'000'000, 0.01);
  const LayerGeometry first = plan(goal).value().first_layer;
  const LayerGeometry whole = next_layer(goal, 1, first).value();
  const Span span{4, 5};
  EXPECT_EQ(next_layer(goal, 1, first.over(span), whole.bytes() / 8), whole.over(span));
  EXPECT_EQ(next_layer(goal, 1, first.over(span), whole.bytes() / 24).value().capacity, whole.capacity / 2);
  EXPECT_FALSE(next_layer(goal, 1, first.over({16, 0}), 1000)) << "it would take no key";
}

TEST(LayerSpan, APartitionSplitsOnlyIfItShrinksAndStillTakesItsCapacity) {
  const auto deepest = [](const Goal& goal) {
    std::vector<LayerState> layers{{plan(goal).value().first_layer}};
    while (can_split(goal, layers)) layers = layers_over(layers, layers.front().geometry.span().half(0));
    return int{layers.front().geometry.depth};
  };
  EXPECT_EQ(deepest(ordered_goal(20'000, 0.01)), 0);
  EXPECT_EQ(deepest(ordered_goal(700'000, 0.01)), 4);
  EXPECT_EQ(deepest(ordered_goal(100'000'000'000, 0.01)), Span::max_depth);
  EXPECT_EQ(deepest(ordered_goal(6'000'000, 0.01, false)), 0);
  EXPECT_EQ(deepest(ordered_goal(27'000'000, 0.01, false)), 3);
  EXPECT_EQ(deepest({27'000'000, 0.01, true, 2, 1}), 0);

  EXPECT_EQ(share_of_capacity(1000, 0), 1000);
  EXPECT_EQ(share_of_capacity(1024, 1), 514);
  EXPECT_EQ(share_of_capacity(400'000'000, 2), 100'070'016);
}

TEST(LayerSpan, SmallAndTightFiltersKeepTheRate) {
  const Hashes strangers = some_hashes(400'000, 0);
  // The third has a last page of a few blocks.
  for (const std::uint64_t capacity : {1U, 40U, 12'400U, 100'000U}) {
    Origin origin{ordered_goal(capacity, 1e-4, false)};
    origin.add(some_hashes(capacity, capacity));
    EXPECT_LE(origin.present(strangers).size(), 50U) << capacity;
  }
}

}  // namespace
}  // namespace bloomery::filter
