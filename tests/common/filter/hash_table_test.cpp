// The kinds that are a table, against exact sets.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <random>
#include <unordered_set>

#include "common/filter/kinds/hash_table/run_format.hpp"
#include "common/filter/kinds/hash_table/table_model.hpp"

namespace bloomery::filter::table {
namespace {

using testing::Each;
using testing::ElementsAre;
using Hashes = std::vector<KeyHash>;
using Answers = std::vector<Answer>;
using Counts = std::vector<std::uint32_t>;

// A partition with what its node does for it.
struct Table {
  explicit Table(KindId kind, std::uint64_t capacity = 1000)
      : goal{capacity, 0.01, kind_of(kind).can(Capability::grow), 2, 1, kind},
        state{AnyState::start(plan(goal).value().first_layer)} {}

  Answers add(const Hashes& hashes) {
    Answers answers(hashes.size());
    for (std::size_t left = state->add(hashes, answers); left > 0;
         left = state->add_unsettled(hashes, answers)) {
      if (state->shortage(goal, unsettled_hashes(hashes, answers)) != Shortage::memory) break;
      state->grow({state->growth(goal, 1, UINT64_MAX).layers.at(0)});
    }
    return answers;
  }
  Answers remove(const Hashes& hashes) {
    Answers answers(hashes.size());
    state->remove(hashes, answers);
    return answers;
  }
  [[nodiscard]] Answers check(const Hashes& hashes) const {
    Answers answers(hashes.size());
    state->check(hashes, answers);
    return answers;
  }
  [[nodiscard]] Counts counts(const Hashes& hashes) const {
    Counts counts(hashes.size());
    state->counts(hashes, counts);
    return counts;
  }

  // Gives the bytes that it wrote.
  std::size_t checkpoint() {
    std::size_t bytes = 0;
    for (const PageId id : state->take_changed_pages())
      bytes += (stored[id] = state->stored_page(id).bytes).size();
    std::erase_if(stored, [this](const auto& page) { return !state->has_page(page.first); });
    return bytes;
  }
  void restart() {
    checkpoint();
    const std::vector<LayerState> layers = state->layers();
    const std::uint64_t digest = state->digest();
    state = goal.kind().make_state(layers);
    std::string buffer;
    for (const auto& [id, bytes] : stored) {
      ASSERT_TRUE(run_pages().may_store(layers, id));
      ASSERT_TRUE(state->restore_page(
          id, std::as_bytes(std::span{run_pages().unpack(layers, id, bytes, buffer).value()})));
    }
    ASSERT_EQ(state->digest(), digest);
    ASSERT_EQ(state->layers(), layers);
    ASSERT_EQ(state->changed_bytes(), 0U);
  }

  [[nodiscard]] std::vector<Piece> pieces() const {
    std::vector<Piece> all;
    state->for_each_piece([&all](const Piece& piece) { all.push_back(piece); });
    return all;
  }
  [[nodiscard]] Piece piece_of(const Entries& entries) const {
    return {.layers = state->layers(), .pages = {{page_at(entries.front().key), encode_run(entries)}}};
  }

  Goal goal;
  AnyState state;
  std::map<PageId, std::string> stored;
};

Hashes random_hashes(std::uint64_t seed, std::size_t count) {
  Hashes hashes(count);
  std::ranges::generate(hashes, std::mt19937_64{seed});
  return hashes;
}

// Each maps a number onto a hash, as keys do that are or are not chosen with the seed in hand.
struct Spread {
  const char* name;
  KeyHash (*hash)(std::uint64_t);
};
constexpr KeyHash mixed(std::uint64_t number) { return probe(number, salt_step, 1).pattern; }
constexpr std::array spreads{
    Spread{"even", mixed},
    Spread{"one_partition_of_many", [](std::uint64_t n) { return UINT64_MAX / 19 * 7 + mixed(n) / 19; }},
    Spread{"same_top_bits", [](std::uint64_t n) { return 0xabcdef0123000000 | mixed(n) >> 40; }},
    Spread{"same_low_bits", [](std::uint64_t n) { return mixed(n) << 44; }},
    Spread{"consecutive", [](std::uint64_t n) { return n; }},
    Spread{"both_ends", [](std::uint64_t n) { return n % 2 == 0 ? n : ~n + 1; }},
    Spread{"every_magnitude", [](std::uint64_t n) { return mixed(n) >> (n % 64); }},
    Spread{"clusters", [](std::uint64_t n) { return mixed(n / 300) + n % 300; }},
};

class TableOfHashes : public testing::TestWithParam<Spread> {};
INSTANTIATE_TEST_SUITE_P(Spreads, TableOfHashes, testing::ValuesIn(spreads),
                         [](const auto& test) { return test.param.name; });

// R22. Most of the removes are of keys that are not there.
TEST_P(TableOfHashes, AgreesWithAMultisetWhileItGrowsShrinksAndRestarts) {
  for (const KindId kind : {KindId::set, KindId::counted_hashes}) {
    Table table{kind};
    std::unordered_multiset<KeyHash> exact;
    std::mt19937_64 random{static_cast<std::uint64_t>(kind)};
    constexpr std::uint64_t numbers = 24'000;
    for (int step = 0; step < 300; ++step) {
      Hashes hashes(1 + random() % 1200);
      for (KeyHash& hash : hashes)
        hash = GetParam().hash(random() % 50 == 0 ? random() % 9 : random() % numbers);
      const bool adding = random() % 30 < (step % 150 < 50 ? 26U : 1U);
      const Answers answers = adding ? table.add(hashes) : table.remove(hashes);
      for (std::size_t at = 0; at < hashes.size(); ++at) {
        const auto held = exact.find(hashes[at]);
        ASSERT_EQ(answers[at], (held == exact.end()) == adding ? Answer::yes : Answer::no) << "step " << step;
        if (!adding && held != exact.end()) exact.erase(held);
        if (adding && (held == exact.end() || kind != KindId::set)) exact.insert(hashes[at]);
      }
      ASSERT_EQ(table.state->count(), exact.size());
      if (random() % 5 == 0) table.checkpoint();
      if (random() % 20 == 0) ASSERT_NO_FATAL_FAILURE(table.restart());
      if (step % 25 != 24) continue;
      hashes.clear();
      for (std::uint64_t number = 0; number < numbers; ++number)
        hashes.push_back(GetParam().hash(number) ^ (number % 7 / 6));
      const Counts counts = table.counts(hashes);
      const Answers present = table.check(hashes);
      for (std::size_t at = 0; at < hashes.size(); ++at) {
        ASSERT_EQ(counts[at], exact.count(hashes[at])) << "step " << step;
        ASSERT_EQ(present[at] == Answer::yes, counts[at] > 0) << "step " << step;
      }
    }
  }
}

TEST_P(TableOfHashes, TakesABoundedRoomForEachKeyAndGivesItBack) {
  Table table{KindId::set};
  Hashes hashes;
  for (std::uint64_t number = 0; number < 60'000; ++number) hashes.push_back(GetParam().hash(number));
  table.add(hashes);
  EXPECT_LE(table.state->bytes(), table.state->count() * 16);
  table.checkpoint();
  for (const auto& [id, bytes] : table.stored) EXPECT_LE(bytes.size(), 3 * page_bytes);

  table.remove({hashes.begin() + 10, hashes.end()});
  EXPECT_LT(table.state->bytes(), 2048U);
  table.restart();
  EXPECT_EQ(table.stored.size(), table.state->count() > 0 ? 1U : 0U);
}

TEST_P(TableOfHashes, GivesTheSamePiecesWhateverItsPastAndIsRebuiltFromThem) {
  Hashes hashes;
  for (std::uint64_t number = 0; number < 50'000; ++number) hashes.push_back(GetParam().hash(number));
  Table plain{KindId::set};
  plain.add(hashes);
  Table worn{KindId::set};
  const Hashes others = random_hashes(1, 20'000);
  worn.add(others);
  worn.add({hashes.rbegin(), hashes.rend()});
  worn.remove(others);
  std::vector<Piece> pieces = plain.pieces();
  EXPECT_TRUE(worn.pieces() == pieces);

  Table copy{KindId::set};
  std::ranges::reverse(pieces);
  pieces.push_back(pieces.front());
  for (const Piece& piece : pieces) {
    ASSERT_TRUE(piece.valid());
    copy.state->load(piece);
  }
  EXPECT_EQ(copy.state->count(), plain.state->count());
  EXPECT_THAT(copy.check(hashes), Each(Answer::yes));
}

TEST(Table, HasUnderAKibibyteForTenKeysWhateverItsCapacity) {
  for (const KindId kind : {KindId::set, KindId::counted_hashes, KindId::fingerprints}) {
    for (const std::uint64_t capacity : {10, 100'000, 1'000'000}) {
      Table table{kind, capacity};
      table.add(random_hashes(1, 10));
      EXPECT_LT(table.state->bytes(), 1024U);
    }
  }
}

TEST(Table, TakesNoMoreRoomForAKeyThatIsAddedAMillionTimes) {
  for (const KindId kind : {KindId::counted_hashes, KindId::fingerprints}) {
    Table table{kind, 15};
    const std::uint64_t bytes = table.state->bytes();
    const Hashes same(1'000'000, 42);
    EXPECT_EQ(std::ranges::count(table.add(same), Answer::no), 999'999);
    EXPECT_THAT(table.counts({42}), ElementsAre(1'000'000));
    EXPECT_EQ(table.state->bytes(), bytes);
    EXPECT_THAT(table.remove(same), Each(Answer::yes));
    EXPECT_THAT(table.check({42}), ElementsAre(Answer::no));
    EXPECT_THAT(table.add(random_hashes(2, 15)), Each(testing::Ne(Answer::unsettled)));
  }
}

// R22.
TEST(Table, RefusesAnAddOrAUnionThatWouldPassTheTopCount) {
  Table table{KindId::counted_hashes};
  table.state->load(table.piece_of({{6, 1}, {7, top_count - 1}, {8, 1}}));
  EXPECT_THAT(table.add({7, 7, 8}), ElementsAre(Answer::no, Answer::unsettled, Answer::no));
  EXPECT_EQ(table.state->shortage(table.goal, Hashes{7}), Shortage::top_count);
  EXPECT_FALSE(table.state->unite(table.piece_of({{5, 1}, {7, 1}})));
  EXPECT_THAT(table.counts({5, 6, 7, 8}), ElementsAre(0, 1, top_count, 2));
  table.remove({7});
  EXPECT_TRUE(table.state->unite(table.piece_of({{5, 1}, {7, 1}})));
  EXPECT_THAT(table.counts({5, 6, 7, 8}), ElementsAre(1, 1, top_count, 2));
}

TEST(Table, TakesNoKeyThatItsMemoryWasNotSetAsideFor) {
  Table table{KindId::set};
  const Hashes hashes = random_hashes(1, 40'000);
  Answers answers(hashes.size());
  std::uint64_t set_aside = table.state->bytes();
  for (std::size_t left = table.state->add(hashes, answers); left > 0;
       left = table.state->add_unsettled(hashes, answers)) {
    EXPECT_LE(table.state->bytes(), set_aside + set_aside / 32 + Frame::bytes);
    EXPECT_THAT(table.state->growth(table.goal, left, 0).layers, testing::IsEmpty());
    const Growth growth = table.state->growth(table.goal, left, 20'000);
    EXPECT_LE(growth.bytes, 20'000U);
    set_aside += growth.bytes;
    table.state->grow({growth.layers.at(0)});
  }
  EXPECT_THAT(answers, Each(Answer::yes));
}

// R7. One large count widens all those of its leaf.
TEST(Table, SetsMemoryAsideForCountsThatAreSkewed) {
  for (const KindId kind : {KindId::counted_hashes, KindId::fingerprints}) {
    const Hashes hashes = random_hashes(1, 50'000);
    Table table{kind, hashes.size() + 1000};
    const auto excess = [&table] {
      return static_cast<double>(table.state->bytes()) /
             static_cast<double>(table.state->layers().front().geometry.bytes());
    };
    table.add(hashes);
    for (int round = 0; round < 300; ++round) table.add({hashes.begin(), hashes.begin() + 500});
    EXPECT_LT(excess(), 1.1);

    Entries hot;
    for (Key at = 0; at < 1000; ++at)
      hot.push_back({largest_key(table.state->layers().front().geometry) / 1000 * at, 1U << 30U});
    ASSERT_TRUE(table.state->unite(table.piece_of(hot)));
    table.restart();
    EXPECT_LT(excess(), 1.25);
  }
}

// The next page of memory cannot be read.
TEST(Leaf, StaysWithinItsFrameThoughItsSlotsHaveNoBits) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* const memory = mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ASSERT_EQ(mprotect(static_cast<std::byte*>(memory) + page, page, PROT_NONE), 0);
  Frame& frame = static_cast<Frame*>(memory)[page / Frame::bytes - 1];

  Entries entries{{0, 1}, {1, 1}, {3, 1}};
  std::array leaves{Leaf{0, 3, entries, false}, Leaf::after(3)};
  Leaf& leaf = leaves.front();
  ASSERT_EQ(leaf.slot_bits(), 0U);
  leaf.encode(frame, entries);
  leaf.insert(frame, leaf.seek(frame, 2, active_kernel()), {2, 1});
  entries.resize(leaf.size());
  leaf.decode(frame, entries);
  EXPECT_EQ(entries, (Entries{{0, 1}, {1, 1}, {2, 1}, {3, 1}}));
  munmap(memory, 2 * page);
}

TEST(Table, WritesOnlyThePagesThatChanged) {
  Table table{KindId::set};
  table.add(random_hashes(1, 100'000));
  EXPECT_GT(table.checkpoint(), 15 * page_bytes);
  table.restart();
  table.add(random_hashes(1, 100));
  table.remove(random_hashes(2, 100));
  EXPECT_EQ(table.checkpoint(), 0U);
  table.add({1});
  EXPECT_THAT(table.checkpoint(), testing::AllOf(testing::Gt(0U), testing::Le(page_bytes)));
}

TEST(Table, OfFingerprintsNeverDeniesAKeyThatSharesOneWithARemovedKey) {
  Table table{KindId::fingerprints, 60'000};
  const Hashes kept = random_hashes(1, 30'000);
  const Hashes removed = random_hashes(2, 30'000);
  table.add(kept);
  EXPECT_GT(std::ranges::count(table.add(removed), Answer::no), 100);
  table.restart();
  EXPECT_THAT(table.remove(removed), Each(Answer::yes));
  EXPECT_THAT(table.check(kept), Each(Answer::yes));
  EXPECT_EQ(table.state->count(), kept.size());
}

// R1.
TEST(TableFormat, IsPinned) {
  using namespace std::string_view_literals;
  const Entries entries{{0x0102030405060708, 1}, {0x010203040506070e, 3}, {0x010203040506070f, 1}};
  constexpr std::string_view bytes = "\3\0\0\0\10\7\6\5\4\3\2\1\3\2\xa0\2"sv;
  EXPECT_EQ(encode_run(entries), bytes);
  EXPECT_EQ(decode_run(bytes), entries);
  EXPECT_EQ(range_of({0x4000'0000, 0}), (Range{0, UINT64_MAX}));
  EXPECT_EQ(range_of({0, 6}), (Range{8, 15}));

  // 1% gives 109 fingerprints for each key.
  Table table{KindId::fingerprints, 1000};
  table.add({UINT64_MAX / 4});
  EXPECT_THAT(decode_run(table.pieces().at(0).pages.at(0).bytes).value(), ElementsAre(Entry{27'249, 1}));

  const std::array<std::string_view, 1> keys{"alice"};
  std::array<std::uint32_t, 1> partition{};
  std::array<KeyHash, 1> hash{};
  std::array<KeyHash, 1> low_half{};
  hash_keys(keys, 7, 1000, partition, low_half);
  kind_of(KindId::set).hashing().hash_keys(keys, 7, 1000, partition, hash);
  EXPECT_EQ(hash[0], low_half[0] * 1000);
  EXPECT_EQ(partition[0], scale(low_half[0], 1000));
  EXPECT_EQ(key_for(hash[0], largest_key({least_blocks, 1, 1000, KindId::set})),
            scale(hash[0], 18'446'744'073'709'552));
}

// R22.
TEST(TableFormat, GivesEachHashOfAnOriginAnEntryOfItsOwn) {
  for (const std::uint32_t origins : {1, 2, 3, 1000, 65535, 65536}) {
    const Key largest = largest_key({least_blocks, 1, origins, KindId::set});
    Hashes hashes = random_hashes(origins, 1000);
    hashes.insert(hashes.end(), {0, UINT64_MAX - origins});
    for (const KeyHash hash : hashes) ASSERT_LT(key_for(hash, largest), key_for(hash + origins, largest));
    EXPECT_EQ(key_for(UINT64_MAX, largest), largest);
  }
}

Table part_of(const Table& whole, Span span) {
  Table part{whole.goal.kind_id, whole.goal.capacity};
  part.state = AnyState::start(part.state->layers().front().geometry.over(span));
  for (const Piece& piece : whole.pieces()) part.state->load(run_pages().reframe(piece, span));
  return part;
}

TEST(TableSpan, AnEntryOnTheCutIsInBothHalvesAndIsPatchedInBoth) {
  Table whole{KindId::fingerprints, 1001};
  constexpr KeyHash above = Span{1, 1}.first();
  whole.add({above - 1, above - 1});
  for (const unsigned upper : {0, 1}) {
    Table half = part_of(whole, Span{}.half(upper));
    const Hashes own{above - 1 + upper};
    EXPECT_EQ(half.counts(own), whole.counts(own));
    const Hashes other{above - upper};
    whole.add(other);
    half.state->apply(whole.state->patch_for(other, Span{}.half(upper)));
    EXPECT_THAT(half.counts(own), ElementsAre(3 + upper));
  }
}

TEST(TableSpan, HasItsShareOfTheKeysAndBytesAndTheRateOfTheWhole) {
  Table whole{KindId::fingerprints, 200'000};
  whole.add(random_hashes(1, 200'000));
  constexpr Span span{2, 1};
  Table part = part_of(whole, span);
  EXPECT_NEAR(part.state->bytes(), whole.state->bytes() / 4.0, whole.state->bytes() / 100.0);
  EXPECT_NEAR(part.state->estimated_error_rate(), whole.state->estimated_error_rate(), 2e-4);

  Hashes more = random_hashes(2, 10'000);
  for (KeyHash& hash : more) hash = span.first() | hash >> 2U;
  part.add(more);
  EXPECT_EQ(part.state->shortage(part.goal, Hashes{span.last()}), Shortage::capacity);
  EXPECT_THAT(part.state->layers().front().count, testing::AllOf(testing::Gt(50'000U), testing::Lt(52'500U)));
  ASSERT_NO_FATAL_FAILURE(part.restart());
}

TEST(TableSpan, SplitsOnlyIfAHalfWouldBeClearlySmaller) {
  Table table{KindId::set};
  table.add(random_hashes(1, 20));
  EXPECT_FALSE(can_split(table.goal, table.state->layers()));
  table.add(random_hashes(2, 300));
  EXPECT_TRUE(can_split(table.goal, table.state->layers()));
}

TEST(TableSpan, RefusesWhatBelongsToAnotherSpan) {
  const Table whole{KindId::set};
  const Table lower = part_of(whole, {1, 0});
  const Table upper = part_of(whole, {1, 1});
  constexpr Key cut = Span{1, 1}.first();
  EXPECT_TRUE(lower.piece_of({{cut - 1, 1}}).valid() && upper.piece_of({{cut, 1}}).valid());
  EXPECT_FALSE(lower.piece_of({{cut - 1, 1}, {cut, 1}}).valid());
  EXPECT_FALSE(upper.piece_of({{cut - 1, 1}, {cut, 1}}).valid());
  EXPECT_FALSE(lower.state->bytes_to_load(upper.piece_of({{cut, 1}})));
  EXPECT_FALSE(lower.state->bytes_to_load(whole.piece_of({{1, 1}})));
}

TEST(TableSpan, TakesAnyValidPatchAndKeepsItsAllowanceInStep) {
  for (const KindId kind : {KindId::set, KindId::counted_hashes, KindId::fingerprints}) {
    Table half = part_of(Table{kind}, {1, 1});
    Patch patch{half.state->layers(), random_hashes(1, 20'000)};
    patch.hashes.insert(patch.hashes.end(), 3, UINT64_MAX);
    for (const KeyHash bits : random_hashes(2, patch.hashes.size()))
      patch.values.push_back(static_cast<std::uint32_t>(bits >> 32U >> bits % 33));
    patch.values.back() = top_count;
    ASSERT_TRUE(patch.valid());
    half.state->apply(patch);
    EXPECT_THAT(half.counts({UINT64_MAX}), ElementsAre(kind == KindId::set ? 1 : top_count));
    for (const Piece& piece : half.pieces()) EXPECT_TRUE(piece.valid());
    EXPECT_GT(half.state->layers().front().geometry.bytes(), half.state->bytes() / 2);
    ASSERT_NO_FATAL_FAILURE(half.restart());

    std::ranges::fill(patch.values, 0);
    half.state->apply(patch);
    EXPECT_EQ(half.state->count(), 0U);
    EXPECT_LT(half.state->bytes(), 2048U);
  }
}

TEST(TableFormat, RefusesAPageThatNoTableHas) {
  const Table set{KindId::set};
  const Table small{KindId::fingerprints};
  EXPECT_TRUE(set.piece_of({{0, 1}, {UINT64_MAX, 1}}).valid());
  EXPECT_FALSE(set.piece_of({{1, 2}}).valid()) << "a count in a set";
  EXPECT_FALSE(set.piece_of({{9, 1}, {8, 1}}).valid()) << "keys that descend";
  EXPECT_FALSE(small.piece_of({{1, 0}}).valid()) << "a count that wraps";
  EXPECT_FALSE(small.piece_of({{109'000, 1}}).valid()) << "a fingerprint beyond the last";

  Entries many;
  for (Key key = 0; key < 2 * piece_page_entries; ++key) many.push_back({key, 1});
  EXPECT_FALSE(set.piece_of(many).valid());

  Piece piece = set.piece_of({{4, 1}, {1000, 1}});
  piece.pages[0].id.page += 1;
  EXPECT_FALSE(piece.valid()) << "the name of another page";
  const std::string bytes = piece.pages[0].bytes;
  for (std::size_t size = 0; size < bytes.size(); ++size) EXPECT_FALSE(decode_run(bytes.substr(0, size)));
  EXPECT_FALSE(decode_run(bytes + '\0'));
}

}  // namespace
}  // namespace bloomery::filter::table
