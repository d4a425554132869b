// What must hold for every kind in the table. No test here names a type.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstring>
#include <fstream>
#include <map>
#include <random>

#include "common/filter/core/kernel.hpp"
#include "common/filter/core/merge.hpp"
#include "common/filter/core/paged_memory.hpp"
#include "tests/common/filter/library_helpers.hpp"
#include "tests/node/storage/heap_lender.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"

namespace bloomery::filter {
namespace {

using namespace test;
using testing::Each;
using testing::HasSubstr;
using Answers = std::vector<Answer>;

// The others come only from files.
bool is_named(const FilterKind& kind) { return find_kind(kind.type(), kind.layout()) == &kind; }

class EveryKind : public testing::TestWithParam<const FilterKind*> {
 protected:
  static const FilterKind& kind() { return *GetParam(); }
  static bool can(Capability capability) { return kind().can(capability); }
  static bool counts() { return kind().repeated_add() == RepeatedAdd::counts; }

  static Goal goal_for(std::uint64_t capacity, double rate, bool grow) {
    return {capacity, rate,        grow && can(Capability::grow),    2,
            1,        kind().id(), can(Capability::rotate) ? 5U : 0U};
  }

  static std::vector<KeyHash> hashes_of(const Keys& keys) {
    std::vector<std::uint32_t> partitions(keys.views.size());
    std::vector<KeyHash> hashes(keys.views.size() * kind().hashing().width);
    kind().hashing().hash_keys(keys, 0, 1, partitions, hashes);
    return hashes;
  }

  static Options options_of_kind(std::uint64_t capacity, double rate = 0.01) {
    Options options = options_for(kind().type(), capacity, rate);
    options.layout = kind().layout();
    if (kind().hashing().foreign) options.seed = 0;
    return options;
  }

  // What its leader would log, were these keys unsettled.
  static std::vector<LayerGeometry> growth_for(const Goal& goal, const PartitionState& state,
                                               std::size_t keys) {
    if (state.shortage(goal, hashes_of({2'000'000, 1})) != Shortage::memory) return {};
    return state.growth(goal, keys, UINT64_MAX).layers;
  }

  // All that a replica shows after one fixed run of writes that fills it, in batches of at most `batch` keys.
  static auto replica_after_writes(std::size_t batch) {
    const Goal goal = goal_for(1500, 0.05, true);
    LayerGeometry first = plan(goal).value().first_layer;
    // Its keys are few, yet a lender serves only a layer of several pages.
    while (first.pages() < 3) first.blocks *= 2;
    AnyState state = AnyState::start(first);
    const std::uint64_t borrowed_bytes = state->borrowed_bytes();
    const std::size_t width = kind().hashing().width;
    std::vector<Answers> replies;
    const auto in_batches = [&](const Keys& keys, const auto& act) {
      const std::vector<KeyHash> hashes = hashes_of(keys);
      Answers& answers = replies.emplace_back(keys.views.size());
      for (std::size_t at = 0; at < answers.size(); at += batch) {
        const std::size_t count = std::min(batch, answers.size() - at);
        state->prefetch(std::span{hashes}.subspan(at * width, count * width));
        act(std::span{hashes}.subspan(at * width, count * width), std::span{answers}.subspan(at, count));
      }
    };
    std::vector<std::vector<PageId>> changes;
    for (std::uint64_t turn = 0; turn < 8; ++turn) {
      in_batches({turn * 900, 2500}, [&](auto some, auto slots) { state->add(some, slots); });
      for (const LayerGeometry& next : growth_for(goal, *state, 1)) state->grow({next});
      if (can(Capability::rotate) && turn % 3 == 2) state->rotate();
      if (can(Capability::remove))
        in_batches({turn * 900, 400}, [&](auto some, auto slots) { state->remove(some, slots); });
      changes.push_back(state->take_changed_pages());
    }
    in_batches({0, 12'000}, [&](auto some, auto slots) { state->check(some, slots); });
    return std::pair{std::tuple{replies, changes, state->layers(), state->digest()}, borrowed_bytes};
  }
};

INSTANTIATE_TEST_SUITE_P(Table, EveryKind, testing::ValuesIn(all_kinds().begin(), all_kinds().end()),
                         [](const auto& test) {
                           return std::string{test.param->name()} + '_' +
                                  std::string{name_of(test.param->layout())} +
                                  (is_named(*test.param) ? "" : std::to_string(test.index));
                         });

TEST_P(EveryKind, IsFoundByItsIdAndByItsTypeAndLayout) {
  EXPECT_EQ(&kind_of(kind().id()), &kind());
  EXPECT_TRUE(is_named(kind()) || can(Capability::redisbloom));
}

TEST_P(EveryKind, IsKnownToTheConsoleAndTheOpenApiFile) {
  const auto text_of = [](const std::string& file) {
    std::ifstream in{CONSOLE_FOLDER + file};
    return std::string{std::istreambuf_iterator<char>{in}, {}};
  };
  const std::string name{kind().name()};
  EXPECT_TRUE(testing::Value(text_of("/assets/filter_types.js"), HasSubstr("\n  " + name + ": {")));
  EXPECT_TRUE(
      testing::Value(text_of("/openapi.json"), testing::ContainsRegex(R"("enum": \[[^]]*")" + name + '"')));
}

TEST_P(EveryKind, RefusesWhatItDoesNotOffer) {
  Filter filter{options_of_kind(100)};
  Options growing = filter.options();
  growing.grow = true;
  EXPECT_EQ(refusal([&] { Filter{growing}; }).empty(), can(Capability::grow));
  EXPECT_EQ(refusal([&] { filter.remove("a"); }).empty(), can(Capability::remove));
  EXPECT_EQ(refusal([&] { static_cast<void>(filter.count("a")); }).empty(), can(Capability::count));
  EXPECT_EQ(refusal([&] { filter.merge(Filter::like(filter)); }).empty(), can(Capability::merge));
  EXPECT_EQ(refusal([&] { filter.rotate(); }).empty(), can(Capability::rotate));
  EXPECT_EQ(refusal([&] { file_of(filter, FileFormat::guava); }).empty(), can(Capability::guava));
}

// Retries and repair rely on both.
TEST_P(EveryKind, TellsTrulyWhatARepeatedAddDoesAndWhetherItOnlySetsBits) {
  const Goal goal = goal_for(1000, can(Capability::redisbloom) ? 0.01 : 1e-4, false);
  AnyState state = AnyState::start(plan(goal).value().first_layer);
  for (const LayerGeometry& room : state->growth(goal, 1000, UINT64_MAX).layers) state->grow({room});
  const std::vector<KeyHash> hashes = hashes_of({0, 100});
  Answers answers(100);
  state->add(hashes, answers);
  EXPECT_THAT(answers, Each(Answer::yes));
  const PageId id = state->take_changed_pages().at(0);
  const auto bits = [&state, id] {
    std::string buffer;
    return std::string{
        kind().pages().unpack(state->layers(), id, state->stored_page(id).bytes, buffer).value()};
  };
  const std::string before = bits();
  if (can(Capability::rotate)) state->rotate();

  const std::uint64_t digest = state->digest();
  state->add(hashes, answers);
  EXPECT_THAT(answers, Each(Answer::no));
  EXPECT_EQ(state->digest() == digest, kind().repeated_add() == RepeatedAdd::changes_nothing);
  EXPECT_EQ(state->count(), counts() ? 200U : 100U);

  if (can(Capability::remove)) state->remove(hashes_of({0, 50}), answers);
  const auto kept = [](char then, char now) { return (then & now) == then; };
  EXPECT_TRUE(!kind().only_sets_bits() || std::ranges::equal(before, bits(), kept));
}

// Random adds, removes, rotations and trips through a file.
TEST_P(EveryKind, NeverDeniesAKeyOfTheExactSet) {
  for (std::uint32_t seed = 1; seed <= 3; ++seed) {
    Options options = options_of_kind(can(Capability::grow) ? 40 : 3000, 0.05);
    options.partitions = kind().hashing().foreign ? 1 : seed;
    Filter filter{options};
    std::map<std::string, std::uint32_t> exact;  // the removes or rotations that will end it
    std::mt19937_64 random{seed};
    for (int step = 0; step < 100; ++step) {
      const Keys keys{random() % 1500, random() % 50};
      const std::vector<bool> added = filter.add(keys);
      for (std::size_t i = 0; i < added.size(); ++i) {
        std::uint32_t& left = exact[keys.texts[i]];
        ASSERT_FALSE(added[i] && left > 0);
        left = counts() ? left + 1 : kind().generations();
      }
      const bool rotating = can(Capability::rotate) && step % 4 == 0;
      if (rotating) filter.rotate();
      for (auto& [key, left] : exact) {
        if (rotating) --left;
        if (!can(Capability::remove) || left == 0 || random() % 30 != 0) continue;
        ASSERT_TRUE(filter.remove(key));
        --left;
      }
      std::erase_if(exact, [](const auto& entry) { return entry.second == 0; });
      if (step % 10 == 0) filter = from_file(file_of(filter));
      for (const auto& [key, left] : exact) ASSERT_TRUE(filter.check(key)) << key << " at step " << step;
    }
    if (!counts()) EXPECT_NEAR(filter.count(), exact.size(), exact.size() * 0.06);
    EXPECT_LE(share_present(filter, Keys{10'000, 20'000}), 0.05);
  }
}

TEST_P(EveryKind, KeepsItsRateAtCapacity) {
  if (can(Capability::redisbloom)) return;  // its sizes are another program's
  for (const auto& [capacity, rate] : {std::pair{20'000, 0.01}, {10'000, 0.5}, {5000, 1e-3}, {30, 1e-4}}) {
    Options options = options_of_kind(capacity, rate);
    options.grow = false;
    Filter filter{options};
    // The worst is that every generation is full.
    for (std::uint64_t turn = 0; turn < kind().generations(); ++turn) {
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

TEST_P(EveryKind, ComesBackFromItsFileUnchanged) {
  Filter filter{options_of_kind(50'000)};
  filter.add(Keys{0, 30'000});
  const Filter copy = from_file(file_of(filter));
  EXPECT_EQ(copy.options(), filter.options());
  EXPECT_EQ(copy.count(), filter.count());
  EXPECT_TRUE(file_of(copy) == file_of(filter));
  const Keys some{25'000, 20'000};
  EXPECT_EQ(copy.check(some), filter.check(some));
  if (!can(Capability::guava)) return;
  EXPECT_EQ(from_file(file_of(filter, FileFormat::guava), FileFormat::guava).check(some), filter.check(some));
}

TEST_P(EveryKind, HasAFileAtTheEndsOfEveryRange) {
  for (const std::uint64_t capacity : {1, 2, 77, 100'000}) {
    for (const double rate : {0.5, 0.01, 1e-9}) {
      if (can(Capability::redisbloom) && rate < 0.01) continue;
      EXPECT_EQ(from_file(file_of(Filter{options_of_kind(capacity, rate)})).count(), 0U);
    }
  }
}

TEST_P(EveryKind, AUnionHoldsTheKeysOfBothAndKnowsItsCountAndRate) {
  if (!can(Capability::merge)) return;
  // A table has room for different keys, and one that grows for all.
  Options options = options_of_kind(counts() && !can(Capability::resize) ? 65'000 : 50'000);
  if (can(Capability::resize)) options.grow = false;
  Filter into{options};
  Filter from = Filter::like(into);
  into.add(Keys{0, 30'000});
  from.add(Keys{15'000, 30'000});
  for (int time = 0; time < (counts() ? 1 : 2); ++time) {
    into.merge(from);
    EXPECT_EQ(share_present(into, Keys{0, 45'000}), 1);
    EXPECT_NEAR(into.count(), counts() ? 60'000 : 45'000, 450);
  }
  if (!counts()) EXPECT_NEAR(into.estimated_error_rate(), measured_rate(into), 0.001);

  from.add(Keys{100'000, 10'000});
  const std::string before = file_of(into);
  EXPECT_THAT(refusal([&] { into.merge(from); }), HasSubstr("exceed the capacity"));
  EXPECT_TRUE(file_of(into) == before);
}

TEST_P(EveryKind, AUnionPieceByPieceTakesAFullFilterAndThenNoMore) {
  if (!can(Capability::merge) || !is_named(kind())) return;
  for (const double rate : {0.5, 0.1, 0.01}) {
    if (can(Capability::redisbloom) && rate > 0.01) continue;
    SCOPED_TRACE(rate);
    const Goal goal = goal_for(120'000, rate, false);
    const LayerGeometry layer = plan(goal).value().first_layer;
    std::mt19937_64 random{1};
    AnyState into = AnyState::start(layer);
    const auto unite_with = [&](std::size_t keys) {
      std::vector<KeyHash> hashes(keys * kind().hashing().width);
      std::ranges::generate(hashes, std::ref(random));
      Answers answers(keys);
      AnyState from = AnyState::start(layer);
      for (const LayerGeometry& room : from->growth(goal, keys, UINT64_MAX).layers) from->grow({room});
      // A table cannot know beforehand how many bits its counts will need.
      for (std::size_t left = from->add(hashes, answers);
           left > 0 && from->shortage(goal, unsettled_hashes(hashes, answers)) == Shortage::memory;
           left = from->add_unsettled(hashes, answers))
        from->grow({from->growth(goal, left, UINT64_MAX).layers.at(0)});
      for (std::optional<PageId> next = PageId{}; next;) {
        const Cut cut = from->cut(*next, 1);
        if (!into->unite(cut.piece)) return false;
        next = cut.next;
      }
      return true;
    };
    EXPECT_TRUE(unite_with(200'000));
    EXPECT_NEAR(into->layers().front().count, 120'000, 1200);
    EXPECT_FALSE(unite_with(15'000));
  }
}

TEST_P(EveryKind, HasTheSameBytesWhateverTheKernelAndHoweverKeysAreBatched) {
  use_kernel(Kernel::portable);
  const auto key_by_key = replica_after_writes(1);
  constexpr std::size_t d = prefetch_distance;
  for (const Kernel kernel : supported_kernels()) {
    use_kernel(kernel);
    for (const std::size_t batch : {d / 2 + 1, d - 1, d + 1, std::size_t{1025}, std::size_t{2500}}) {
      EXPECT_TRUE(replica_after_writes(batch) == key_by_key) << name_of(kernel) << ", batches of " << batch;
    }
  }
  use_kernel(supported_kernels().front());
}

TEST_P(EveryKind, HasTheSameBytesInBorrowedMemory) {
  const auto own = replica_after_writes(2500);
  test::HeapLender lender;
  const PagedMemory::Borrowing borrowing{&lender};
  const auto [shown, borrowed_bytes] = replica_after_writes(2500);
  EXPECT_TRUE(shown == own.first);
  EXPECT_GT(borrowed_bytes, own.second);
}

// The replica compares each reply, and its digest after each recovery, with those of the history.
TEST_P(EveryKind, ComesBackFromCheckpointsAndReplayAsItWas) {
  constexpr PartitionId id{1, 0};
  const std::size_t width = kind().hashing().width;
  for (std::uint64_t seed = 1; seed <= 4 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random{seed};
    // The small one fills. In the large one, a write changes only some of the pages.
    const std::uint64_t most_keys = seed % 2 == 0 ? 60 : 3;
    const Goal goal = goal_for(seed % 2 == 0 ? 200 : 150'000, 0.01, true);
    Descriptor descriptor = describe(1, 1, plan(goal).value().first_layer);
    descriptor.goal = goal;
    History history;
    history.version = newest_version;
    history.append(command::Create{history.new_ticket(), descriptor});
    const PartitionState& state = *history.state().partitions().find(id)->state;
    const std::uint64_t empty = state.digest();
    for (int step = 0; step < 60; ++step) {
      const auto count = static_cast<std::uint32_t>(1 + random() % most_keys);
      const auto keys = std::make_shared<KeyBatch>(KeyBatch{.filter = {id.filter},
                                                            .slices = {{id.index, count}},
                                                            .hashes = hashes_of({random() % 1000, count}),
                                                            .width = static_cast<std::uint8_t>(width)});
      const command::Add add{history.new_ticket(), keys};
      history.append(add);
      if (const auto more = growth_for(goal, state, 1); !more.empty()) {
        const auto layers = static_cast<std::uint32_t>(state.newest_layers().size());
        history.append(command::Grow{{{id, layers, more, state.generation()}}});
      }
      if (random() % 4 == 0) history.append(add);
      if (can(Capability::remove) && random() % 3 == 0)
        history.append(KeyWrite<request::Remove>{history.new_ticket(), keys});
      if (can(Capability::rotate) && random() % 6 == 0) history.append(command::Rotate{{id}}, 1s);
    }
    ASSERT_NE(state.digest(), empty);

    MemoryDatabase log;
    MemoryDatabase pages;
    std::optional<node::Storage> storage{std::in_place, log, pages};
    std::optional<PlainReplica> replica{std::in_place, history, *storage};
    const auto crash = [&] {
      replica.reset();
      storage.emplace(log, pages);
      log.crash(random());
      pages.crash(random());
      replica.emplace(history, *storage);
    };
    while (replica->logged() < history.last() && !HasFailure()) {
      replica->advance_to(replica->logged() + 1 + random() % 6);
      random() % 2 == 0 ? replica->checkpoint() : replica->write_slice(1);
      if (random() % 3 == 0) crash();
    }
    replica->checkpoint();
    replica->advance_to(history.last());
    replica->checkpoint();
    crash();
    EXPECT_EQ(replica->state().digest(), history.state().digest());
  }
}

}  // namespace
}  // namespace bloomery::filter
