#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <set>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/kernel.hpp"
#include "common/filter/core/merge.hpp"
#include "common/filter/core/probe.hpp"
#include "common/filter/core/sizing.hpp"
#include "tests/common/filter/keys.hpp"

namespace bloomery::filter {
namespace {

using testing::Each;

// The contract of a counting partition, one counter at a time.
struct PlainCounting {
  [[nodiscard]] std::vector<std::size_t> counters_of(KeyHash hash) const {
    std::vector<std::size_t> result;
    for (std::uint64_t p = 0; p < geometry.blocks_per_key; ++p) {
      const Probe at = probe(hash, first_salt(0) + p * salt_step, geometry.blocks);
      for (std::size_t w = 0; w < 8; ++w)
        result.push_back(at.block * 256 + w * 32 + (at.pattern >> (8 * w)) % 32);
    }
    return result;
  }

  [[nodiscard]] bool holds(KeyHash hash) const {
    return std::ranges::all_of(counters_of(hash), [&](std::size_t at) { return counters[at] > 0; });
  }

  [[nodiscard]] std::uint32_t least(KeyHash hash) const {
    int least = 15;
    for (const std::size_t at : counters_of(hash)) least = std::min(least, counters[at]);
    return static_cast<std::uint32_t>(least);
  }

  void recount() {
    if (overfill == Overfill::allowed) return;
    double stuck = 0;
    double others = 0;
    for (const int counter : counters) counter == 15 ? stuck += 1 : others += counter;
    const auto all = static_cast<double>(counters.size());
    const double load = (stuck * (all - stuck / 2) + others * all) / ((all - stuck) * geometry.hashes());
    count = std::min(geometry.capacity, static_cast<std::uint64_t>(std::llround(load)));
  }

  bool step(KeyHash hash, int by) {
    bool changed = false;
    for (const std::size_t at : counters_of(hash)) {
      if (counters[at] == 15 || counters[at] + by < 0) continue;
      counters[at] += by;
      changed = true;
    }
    return changed;
  }

  Answer add(KeyHash hash) {
    if (count == geometry.capacity) return Answer::unsettled;
    const bool held = holds(hash);
    if (step(hash, 1)) ++count;
    recount();
    return held ? Answer::no : Answer::yes;
  }

  Answer remove(KeyHash hash) {
    if (!holds(hash)) return Answer::no;
    if (step(hash, -1) && count > 0) --count;
    recount();
    return Answer::yes;
  }

  LayerGeometry geometry;
  Overfill overfill;
  std::vector<int> counters = std::vector<int>(geometry.blocks * 256);
  std::uint64_t count = 0;
};

std::vector<int> counters_in(const AnyState& bloom) {
  std::vector<int> counters(bloom->bytes() * 2);
  for (std::size_t at = 0; at < counters.size(); ++at) {
    for (std::size_t plane = 0; plane < 4; ++plane) {
      const std::size_t byte = at / 256 * 128 + plane * 32 + at % 256 / 8;
      const std::byte held =
          test::page_of(bloom, {0, static_cast<std::uint32_t>(byte / page_bytes)})[byte % page_bytes];
      counters[at] |= ((std::to_integer<int>(held) >> (at % 8)) & 1) << plane;
    }
  }
  return counters;
}

// What a checkpoint and a restart do.
void store_changes(AnyState& bloom, std::map<PageId, std::vector<std::byte>>& stored) {
  for (const PageId id : bloom->take_changed_pages())
    stored[id].assign(test::page_of(bloom, id).begin(), test::page_of(bloom, id).end());
  std::erase_if(stored, [&](const auto& page) { return test::page_of(bloom, page.first).empty(); });
  ASSERT_TRUE(valid_layers(bloom->layers()));
  AnyState restored = bloom->layers().front().geometry.kind().make_state(bloom->layers());
  for (const auto& [id, bytes] : stored) ASSERT_TRUE(restored->restore_page(id, bytes));
  ASSERT_EQ(restored->digest(), bloom->digest());
  ASSERT_EQ(restored->estimated_error_rate(), bloom->estimated_error_rate());
}

TEST(Counting, KernelsAgreeWithThePlainTwinHoweverKeysAreBatched) {
  constexpr std::size_t d = prefetch_distance / 2;
  for (const Kernel kernel : supported_kernels()) {
    for (const auto& [geometry, overfill] :
         {std::pair{LayerGeometry{1, 400, 3, KindId::counters}, Overfill::allowed},
          {{260, 300, 1, KindId::counters}, Overfill::allowed},
          {{1, 100, 3, KindId::counters}, Overfill::refused},
          {{4, 300, 1, KindId::counters}, Overfill::refused}}) {
      for (const std::size_t size : {std::size_t{1}, d - 1, d, d + 1, 5 * d}) {
        use_kernel(kernel);
        AnyState bloom = AnyState::start(geometry);
        PlainCounting twin{geometry, overfill};
        std::map<PageId, std::vector<std::byte>> stored;
        std::mt19937_64 random{size};
        for (std::size_t done = 0; done < 1500; done += size) {
          std::vector<KeyHash> batch(size);
          std::ranges::generate(batch, [&] { return random() % 4 == 0 ? 7 : random() % 400; });
          std::vector<Answer> answers(size);
          std::vector<Answer> expected(size);
          const bool adding = random() % 3 != 0;
          for (std::size_t i = 0; i < size; ++i)
            expected[i] = adding ? twin.add(batch[i]) : twin.remove(batch[i]);
          adding ? static_cast<void>(bloom->add(batch, answers, overfill))
                 : bloom->remove(batch, answers, overfill);
          ASSERT_EQ(answers, expected);
          ASSERT_EQ(bloom->count(), twin.count);
          bloom->check(batch, answers);
          for (std::size_t i = 0; i < size; ++i) ASSERT_EQ(answers[i] == Answer::yes, twin.holds(batch[i]));
          std::vector<std::uint32_t> counts(size);
          bloom->counts(batch, counts);
          for (std::size_t i = 0; i < size; ++i) ASSERT_EQ(counts[i], twin.least(batch[i]));
          if (size > d) store_changes(bloom, stored);
        }
        EXPECT_TRUE(counters_in(bloom) == twin.counters);
      }
    }
  }
}

TEST(Counting, TakesAtMostFourPointSixTimesTheMemoryOfBloom) {
  for (const std::uint64_t capacity : {1000ULL, 100'000ULL, 100'000'000ULL}) {
    for (const double rate : {0.5, 0.1, 0.01, 3e-3, 1e-3, 5e-4, 1e-4, 1e-5, 1e-6, 1e-7, 1e-9}) {
      Goal goal{.capacity = capacity, .error_rate = rate, .grow = false};
      const auto bloom = static_cast<double>(plan(goal).value().bytes);
      goal.kind_id = KindId::counters;
      EXPECT_LE(plan(goal).value().bytes / bloom, 4.6) << capacity << ' ' << rate;
    }
  }
}

constexpr Goal small_rolling{400, 0.01, true, 2, 1, KindId::rolling, 60};

void add_growing(AnyState& bloom, const std::vector<KeyHash>& hashes) {
  for (std::vector<Answer> answers(hashes.size()); bloom->add(hashes, answers) > 0;) {
    const auto layers = bloom->newest_layers();
    bloom->grow({next_layer(small_rolling, layers.size(), layers.back().geometry).value()});
  }
}

TEST(Rolling, PagesKeepTheirNamesAndPiecesMergeInAnyOrder) {
  // The second start is just before layer numbers come round.
  for (const std::uint64_t start : {0U, (1U << 24) - 9}) {
    const LayerGeometry first = plan(small_rolling).value().first_layer;
    std::vector<LayerState> layers;
    for (std::uint64_t age = 0; age < live_generations; ++age) layers.push_back({first, 0, start + age});
    AnyState bloom = first.kind().make_state(layers);
    std::map<PageId, std::vector<std::byte>> stored;
    std::vector<Piece> pieces;
    std::mt19937_64 random{1};
    for (int turn = 0; turn < 16; ++turn) {
      const std::uint64_t bytes = bloom->bytes();
      bloom->rotate();
      ASSERT_LE(bloom->bytes(), bytes);
      for (int half = 0; half < 2; ++half) {
        std::vector<KeyHash> hashes(random() % 250);
        std::ranges::generate(hashes, [&] { return random() % 2000; });
        add_growing(bloom, hashes);
        store_changes(bloom, stored);
        for (std::optional<PageId> next = PageId{}; next;) {
          const Cut cut = bloom->cut(*next, 3);
          ASSERT_TRUE(cut.piece.valid());
          pieces.push_back(cut.piece);
          next = cut.next;
        }
      }
    }
    for (int order = 0; order < 5; ++order) {
      AnyState copy = AnyState::start(first);
      for (const Piece& piece : pieces) {
        const std::uint64_t most = copy->bytes() + copy->bytes_to_load(piece).value();
        copy->load(piece);
        ASSERT_LE(copy->bytes(), most);
      }
      EXPECT_EQ(copy->digest(), bloom->digest());
      std::ranges::shuffle(pieces, random);
    }
  }
}

TEST(Rolling, AKeyThatOnlyAnOlderGenerationHoldsIsUnsettledUntilTheNewestHasRoom) {
  AnyState bloom = AnyState::start({8, 1, 1, KindId::rolling});
  std::vector<Answer> answers(2);
  EXPECT_EQ(bloom->add(std::vector<KeyHash>{1, 1}, answers), 0U);
  bloom->rotate();
  EXPECT_EQ(bloom->add(std::vector<KeyHash>{2, 1}, answers), 1U);
  bloom->grow({{8, 1, 1, KindId::rolling}});
  EXPECT_EQ(bloom->add(std::vector<KeyHash>{2, 1}, answers), 0U);
  EXPECT_THAT(answers, Each(Answer::no));
  EXPECT_EQ(bloom->count(), 2U);
}

TEST(Format, CountersAreThoseOfVersionOne) {
  AnyState bloom = AnyState::start({1000, 10, 1, KindId::counters});
  std::vector<Answer> answers(5);
  bloom->add(std::vector<KeyHash>(5, 0x93044a23d5e78cd7), answers);
  std::vector<int> expected(256'000);
  std::size_t word = 0;
  for (const std::size_t place : {11, 2, 20, 30, 10, 2, 7, 21}) expected[670 * 256 + 32 * word++ + place] = 5;
  EXPECT_TRUE(counters_in(bloom) == expected);
}

}  // namespace
}  // namespace bloomery::filter
