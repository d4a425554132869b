// What must hold for every kind that splits. No test here names a type.

#include <gmock/gmock.h>

#include <random>

#include "tests/common/filter/split_helpers.hpp"

namespace bloomery::filter {
namespace {

using namespace test;
using testing::HasSubstr;
using Hashes = std::vector<KeyHash>;
using Parents = std::vector<std::uint32_t>;

// A partition that takes random writes, with what its leader does for it.
class BusyPartition {
 public:
  BusyPartition(const FilterKind& kind, std::uint64_t seed)
      : goal_{kind.can(Capability::grow) ? 60'000U : 250'000U,
              0.05,
              kind.can(Capability::grow),
              2,
              1,
              kind.id(),
              kind.can(Capability::rotate) ? 5U : 0U},
        first_layer_{plan(goal_).value().first_layer},
        state_{AnyState::start(first_layer_)},
        random_{seed} {
    add(fresh_hashes(50'000));
  }

  // It goes on as one of its halves. Gives the number of answers that the copying has changed.
  std::size_t split(bool with_last_patch) {
    std::array halves{AnyState::start(first_layer_.over(span_.half(0))),
                      AnyState::start(first_layer_.over(span_.half(1)))};
    written_.clear();
    for (std::optional<PageId> next = PageId{}; next; write(200)) {
      const Cut cut = state_->cut(*next, 1 + static_cast<std::uint32_t>(random_() % 3));
      for (const unsigned upper : {0, 1}) {
        const Piece piece = goal_.kind().pages().reframe(cut.piece, span_.half(upper));
        EXPECT_TRUE(piece.valid() && halves.at(upper)->bytes_to_load(piece));
        halves.at(upper)->load(piece);
      }
      next = cut.next;
    }
    for (int round = 0; round < (with_last_patch ? 3 : 2); ++round) {
      for (const unsigned upper : {0, 1}) {
        const Patch patch = state_->patch_for(written_, span_.half(upper));
        EXPECT_TRUE(patch.valid() && halves.at(upper)->bytes_to_load({.layers = patch.layers}));
        halves.at(upper)->apply(patch);
      }
      written_.clear();
      if (round == 0 && goal_.kind().can(Capability::rotate) && random_() % 2 == 0) state_->rotate();
      if (round < 2) write(round == 0 ? 30'000 >> span_.depth : 300);
    }

    Hashes asked = fresh_hashes(20'000);
    asked.insert(asked.end(), known_.begin(), known_.end());
    asked.insert(asked.end(), {span_.half(0).last(), span_.half(1).first()});
    std::size_t changed = 0;
    for (const unsigned upper : {0, 1}) changed += differences(*halves.at(upper), span_.half(upper), asked);

    const auto kept = static_cast<unsigned>(random_() % 2);
    state_ = std::move(halves.at(kept));
    span_ = span_.half(kept);
    std::erase_if(known_, [this](KeyHash hash) { return !span_.has(hash); });
    return changed;
  }

  [[nodiscard]] std::size_t growths() const { return growths_; }

 private:
  Hashes fresh_hashes(std::size_t count) {
    Hashes hashes(count);
    for (KeyHash& hash : hashes) hash = span_.first() | random_() >> span_.depth;
    return hashes;
  }

  Hashes known_hashes(std::size_t count) {
    Hashes hashes(count);
    for (KeyHash& hash : hashes) hash = known_[random_() % known_.size()];
    return hashes;
  }

  void add(const Hashes& hashes) {
    std::vector<Answer> answers(hashes.size());
    for (std::size_t left = state_->add(hashes, answers); left > 0;
         left = state_->add_unsettled(hashes, answers)) {
      ASSERT_EQ(state_->shortage(goal_, unsettled_hashes(hashes, answers)), Shortage::memory);
      state_->grow({state_->growth(goal_, 1, UINT64_MAX).layers.at(0)});
      growths_ += written_.empty() ? 0 : 1;
    }
    written_.insert(written_.end(), hashes.begin(), hashes.end());
    known_.insert(known_.end(), hashes.begin(), hashes.end());
  }

  void write(std::size_t keys) {
    add(known_hashes(keys / 4));
    add(fresh_hashes(keys));
    if (goal_.kind().can(Capability::rotate) && random_() % 12 == 0) state_->rotate();
    if (!goal_.kind().can(Capability::remove)) return;
    const Hashes removed = known_hashes(keys / 2);
    std::vector<Answer> answers(removed.size());
    state_->remove(removed, answers);
    written_.insert(written_.end(), removed.begin(), removed.end());
  }

  [[nodiscard]] std::size_t differences(const PartitionState& half, Span span, Hashes asked) const {
    std::erase_if(asked, [span](KeyHash hash) { return !span.has(hash); });
    const auto replies_of = [&](const PartitionState& state) {
      std::pair replies{std::vector<Answer>(asked.size()), std::vector<std::uint32_t>(asked.size())};
      state.check(asked, replies.first);
      if (goal_.kind().can(Capability::count)) state.counts(asked, replies.second);
      return replies;
    };
    const auto [answers, counts] = replies_of(*state_);
    const auto [its_answers, its_counts] = replies_of(half);
    std::size_t different = 0;
    for (std::size_t at = 0; at < asked.size(); ++at)
      different += answers[at] != its_answers[at] || counts[at] != its_counts[at] ? 1 : 0;
    return different;
  }

  Goal goal_;
  LayerGeometry first_layer_;
  AnyState state_;
  std::mt19937_64 random_;
  Span span_;
  Hashes known_;             // all of its span that were ever added
  Hashes written_;           // since the latest patch
  std::size_t growths_ = 0;  // after its first add
};

class EverySplittingKind : public testing::TestWithParam<const FilterKind*> {
 protected:
  static const FilterKind& kind() { return *GetParam(); }
  static bool can(Capability capability) { return kind().can(capability); }

  // With three origins. One that can grow does so at 30,000 keys.
  static Filter filter_with(const Keys& keys) {
    Options options = options_for(kind().type(), can(Capability::grow) ? 30'000 : 90'000);
    options.layout = kind().layout();
    options.partitions = 3;
    Filter filter{options};
    filter.add(keys);
    return filter;
  }

  static inline const Parents some_splits{1, PartitionTree::no_parent, 4, 0, 7};
  static inline const Parents other_splits{2, 1, 5, 7, 6};
};

INSTANTIATE_TEST_SUITE_P(Table, EverySplittingKind, testing::ValuesIn(splitting_kinds()), name_of_kind);

TEST_P(EverySplittingKind, GivesTheSameAnswersAfterACopyToItsHalvesAmidWrites) {
  for (std::uint64_t seed = 1; seed <= 2; ++seed) {
    BusyPartition partition{kind(), seed};
    for (int depth = 1; depth <= 5; ++depth) ASSERT_EQ(partition.split(true), 0U) << seed << ", " << depth;
    EXPECT_GT(partition.growths(), 0U);
  }
}

TEST_P(EverySplittingKind, NeedsTheLastPatch) { EXPECT_GT(BusyPartition(kind(), 1).split(false), 100U); }

TEST_P(EverySplittingKind, GivesTheSameAnswersAndFiguresFromAFileOfItsParts) {
  Filter whole = filter_with({0, 40'000});
  whole.add(Keys{0, 500});
  const Filter parts = split_copy(whole, some_splits);
  const Keys asked{20'000, 60'000};
  EXPECT_TRUE(parts.check(asked) == whole.check(asked));
  for (const std::string& key : Keys{39'500, 1000}.texts) ASSERT_EQ(parts.check(key), whole.check(key));
  if (can(Capability::count)) EXPECT_TRUE(parts.count(Keys{0, 50'000}) == whole.count(Keys{0, 50'000}));
  EXPECT_EQ(parts.options(), whole.options());
  EXPECT_NEAR(parts.count(), whole.count(), 400);
  EXPECT_NEAR(parts.estimated_error_rate(), whole.estimated_error_rate(), whole.estimated_error_rate() / 20);
  EXPECT_GT(parts.bytes(), whole.bytes() / 2);

  const std::string file = file_of(parts);
  EXPECT_EQ(FileParts{file}.header.split_parents, some_splits);
  EXPECT_TRUE(file_of(from_file(file)) == file);
  EXPECT_EQ(file_of(Filter::like(parts)), file_of(Filter::like(whole)));
}

TEST_P(EverySplittingKind, TakesWritesInTheLibraryOnceItHasSplit) {
  Filter parts = split_copy(filter_with({0, 10'000}), some_splits);
  if (can(Capability::rotate)) parts.rotate();
  parts.add(Keys{10'000, 79'000});
  for (const std::string& key : Keys{89'000, 1000}.texts) parts.add(key);
  EXPECT_EQ(share_present(parts, {0, 90'000}), 1);
  EXPECT_LE(measured_rate(parts), 0.01);
  if (can(Capability::remove)) {
    parts.remove(Keys{0, 5000});
    EXPECT_LE(share_present(parts, {0, 5000}), 0.02);
  }
  EXPECT_EQ(share_present(from_file(file_of(parts)), {5000, 85'000}), 1);
}

TEST_P(EverySplittingKind, MergesHoweverEachFilterHasSplit) {
  if (!can(Capability::merge)) return;
  const Filter first = filter_with({0, 10'000});
  const Filter second = filter_with({5000, 15'000});
  Filter united = from_file(file_of(first));
  united.merge(second);
  const Keys asked{0, 40'000};
  for (const auto& [here, there] : {std::pair{some_splits, other_splits},
                                    {some_splits, some_splits},
                                    {some_splits, {}},
                                    {{}, other_splits}}) {
    Filter into = split_copy(first, here);
    into.merge(split_copy(second, there));
    EXPECT_TRUE(into.check(asked) == united.check(asked));
    if (can(Capability::count)) EXPECT_TRUE(into.count(asked) == united.count(asked));
    EXPECT_NEAR(into.count(), united.count(), united.count() / 20.0);
    EXPECT_EQ(FileParts{file_of(into)}.header.split_parents, here);
  }
}

TEST_P(EverySplittingKind, MergesAFilterThatHasGrownAndSplitIntoOneLikeIt) {
  if (!can(Capability::merge)) return;
  Filter parts = split_copy(filter_with({0, 10'000}), other_splits);
  parts.add(Keys{10'000, 70'000});
  Filter into = Filter::like(parts);
  into.merge(parts);
  EXPECT_EQ(share_present(into, {0, 80'000}), 1);
  EXPECT_NEAR(into.count(), parts.count(), 80);
  EXPECT_LE(measured_rate(into), 0.01);
}

TEST_P(EverySplittingKind, RefusesAUnionThatIsTooLargeForOnePartitionAndChangesNone) {
  if (!can(Capability::merge)) return;
  Options options = options_for(kind().type(), 200'000);
  options.layout = kind().layout();
  options.partitions = 2;
  options.grow = false;
  const auto filter_of = [&options](const Keys& keys, const Parents& splits) {
    Filter filter{options};
    filter.add(keys);
    return split_copy(filter, splits);
  };
  Filter into = filter_of({0, 160'000}, {1, 3});
  FileParts from{file_of(filter_of({1'000'000, 160'000}, {1, 2}))};
  // Of its first partition, for which there is then room, keep a single page.
  from.pieces.front().pages.resize(1);
  from.pieces.front().layers.front().count = 10'000;
  std::erase_if(from.pieces, [first = true](const Piece& piece) mutable {
    return !std::exchange(first, false) && piece.partition == 0;
  });
  const std::string before = file_of(into);
  EXPECT_THAT(refusal([&] { into.merge(from_file(from.bytes())); }), HasSubstr("exceed the capacity"));
  EXPECT_TRUE(file_of(into) == before);
}

TEST_P(EverySplittingKind, LosesNoKeyInTheFileOfAnExportThatMeetsASplit) {
  const Filter whole = filter_with({0, 20'000});
  Filter later = split_copy(whole, {2, 4});
  if (can(Capability::rotate)) later.rotate();
  later.add(Keys{20'000, 60'000});

  // The last origin's first page was read before it split, and some of its parts have had no write since.
  FileParts file{file_of(whole)};
  const auto last = std::ranges::find(file.pieces, 2U, &Piece::partition);
  last->pages.resize(1);
  file.pieces.erase(last + 1, file.pieces.end());
  const FileParts busy{file_of(later)};
  const FileParts idle = FileParts{file_of(whole)}.split({2, 4});
  for (const auto& [parts, number] : {std::pair{&busy, 3U}, {&idle, 5U}, {&busy, 6U}}) {
    for (const Piece& piece : parts->pieces) {
      if (piece.partition == number)
        file.pieces.emplace_back(kind().pages().reframe(piece, {})).partition = 2;
    }
  }
  const Filter loaded = from_file(file.bytes());
  EXPECT_EQ(share_present(loaded, {0, 20'000}), 1);
  EXPECT_LE(measured_rate(loaded), 0.01);

  if (file.pieces.back().layers.size() == kind().generations()) return;
  file.pieces.push_back({2, file.pieces.back().layers});
  file.pieces.back().layers.back().geometry.capacity += 1;
  EXPECT_THAT(refusal([&] { from_file(file.bytes()); }), HasSubstr("a piece does not fit"));
}

}  // namespace
}  // namespace bloomery::filter
