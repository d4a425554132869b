#include "node/shard/partitions/partition_table.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "node/shard/fences.hpp"
#include "tests/node/storage/heap_lender.hpp"
#include "tests/node/storage/history.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

// Shard 0 of 2, whose checkpoint holds one partition of some other filter.
class Partitions : public testing::Test {
 protected:
  void make(FilterId id, std::uint32_t partitions) {
    if (!table.knows(id)) table.admit(id, {}, {}, schedule);
    table.match(describe(id, partitions, layer), false, ++index);
  }
  void checkpoint() {
    static_cast<void>(table.take_changes());
    table.on_saved();
  }

  static constexpr filter::LayerGeometry layer{.blocks = 64, .capacity = 100, .blocks_per_key = 1};
  MemoryBudget budget{1 << 20};
  PartitionTable table{0, 2, budget, {.partitions = 1}};
  Schedule schedule{8};
  LogIndex index = 0;
};

TEST_F(Partitions, AreFoundOnlyUnderTheirOwnFilterAndGeneration) {
  for (const FilterId id : {1, 2, 3}) make(id, 4);
  const auto held = table.of(2);
  EXPECT_EQ(std::ranges::distance(held), 2);
  EXPECT_EQ(held.front().first, (PartitionId{2, 0}));
  EXPECT_EQ(held.back().first, (PartitionId{2, 2}));
  EXPECT_EQ(table.find(FilterRef{2, 0}, 2), &held.back().second);
  EXPECT_EQ(table.find(FilterRef{2, 1}, 2), nullptr);
}

TEST_F(Partitions, SkipAnEntryThatTheyHaveAlready) {
  make(1, 1);
  const auto raise = [](Partition& partition) { ++partition.generation; };
  for (const LogIndex entry : {1, 5, 5, 4, 6}) table.alter({1, 0}, entry, raise);
  EXPECT_EQ(table.find({1, 0})->generation, 2U);
  EXPECT_THAT(table.take_changes().changed, ElementsAre(PartitionId{1, 0}));
  EXPECT_THAT(table.take_changes().changed, IsEmpty());
}

TEST_F(Partitions, ThatAreEvictedFreeTheirMemoryAndKeepTheirDigestAndRotation) {
  make(1, 1);
  table.alter({1, 0}, ++index, [](Partition& partition) { partition.set_rotation_due(7s); });
  EXPECT_THAT(table.usage().rotations(), ElementsAre(Key(7s)));
  EXPECT_EQ(budget.used(), table.find({1, 0})->footprint());
  EXPECT_TRUE(table.sample(9).at(0).changed);
  checkpoint();
  EXPECT_FALSE(table.sample(9).at(0).changed);

  const std::uint64_t digest = table.digest();
  table.evict(1, schedule);
  EXPECT_FALSE(table.knows(1));
  EXPECT_EQ(budget.used(), 0U);
  EXPECT_EQ(table.digest(), digest);
  EXPECT_THAT(table.usage().rotations(), IsEmpty());
  EXPECT_EQ(schedule.next_due(), 7s);
}

TEST(BorrowedTable, StaysOutOfAFullMemoryWhenItShrinks) {
  HeapLender scratch;
  MemoryBudget budget{64 * limits::kib, &scratch};
  PartitionTable table{0, 1, budget};
  const filter::Goal goal{
      .capacity = 1000, .error_rate = 0.01, .partitions = 1, .kind_id = filter::KindId::set};
  table.match({.id = 1, .goal = goal, .first_layer = filter::plan(goal).value().first_layer}, false, 1);
  std::vector<filter::KeyHash> hashes(40'000);
  std::ranges::generate(hashes, std::mt19937_64{hashes.size()});
  std::vector<filter::Answer> answers(hashes.size());

  table.alter({1, 0}, 2, [&](Partition& partition) {
    const filter::PagedMemory::Borrowing borrowing{&scratch};
    partition.state->grow({partition.state->growth(goal, hashes.size(), UINT64_MAX).layers.at(0)});
    EXPECT_EQ(partition.state->add(hashes, answers, filter::Overfill::refused), 0U);
  });
  const std::uint64_t borrowed = table.usage().borrowed_bytes();
  table.alter({1, 0}, 3, [&](Partition& partition) {
    partition.state->remove(std::span{hashes}.first(20'000), answers, filter::Overfill::refused);
  });
  EXPECT_LT(table.usage().borrowed_bytes(), borrowed);
  EXPECT_LT(budget.used(), budget.limit());
}

// Or the filter would come back from the checkpoint.
TEST_F(Partitions, ThatAreRemovedStayKnownUntilTheirRemovalIsSaved) {
  make(1, 1);
  static_cast<void>(table.take_changes());
  table.remove(1);
  table.on_saved();
  EXPECT_TRUE(table.knows(1)) << "that round began before the removal";
  EXPECT_THAT(table.changes().removed, ElementsAre(PartitionId{1, 0}));
  checkpoint();
  EXPECT_FALSE(table.knows(1));
}

TEST_F(Partitions, ThatTheCheckpointLacksAreKnownOnlyWhileTheyAreAskedFor) {
  table.admit(1, {}, {}, schedule);
  table.on_tick(Instant{} + absence_memory);
  EXPECT_TRUE(table.touch(1));
  table.on_tick(Instant{} + 2 * absence_memory);
  EXPECT_EQ(table.find({1, 0}), nullptr);
  table.on_tick(Instant{} + 3 * absence_memory);
  EXPECT_FALSE(table.touch(1));
}

// A drop is applied without the filter's bits, and may turn out to be refused.
TEST_F(Partitions, ThatWereStubsAndWereNotRemovedAreColdAgain) {
  const PartitionSums sums = table.cold();
  PartitionTable::Map stubs;
  stubs[{1, 0}];
  table.admit(1, std::move(stubs), sums, schedule);
  EXPECT_TRUE(table.knows(1));
  table.withdraw(1, sums, schedule);
  EXPECT_FALSE(table.knows(1));
}

TEST(Fences, RefuseOnlyEarlierCommandsOfTheSameShardAndNeverFall) {
  Fences fences;
  fences.raise(1, {2, 5});
  fences.raise(1, {1, 9});
  EXPECT_TRUE(fences.check(1, {2, 4}));
  EXPECT_FALSE(fences.check(1, {2, 5}));
  EXPECT_FALSE(fences.check(0, {1, 1}));
}

TEST(Schedule, ThatOverflowsStillTellsWhenToReadTheRest) {
  Schedule schedule{1};
  for (const FilterId id : {3, 1, 2}) schedule.add({std::chrono::seconds{id}, id});
  EXPECT_EQ(schedule.next_due(), 1s);
  schedule.erase({1s, FilterId{1}});
  EXPECT_THAT(schedule.items(), IsEmpty());
  EXPECT_EQ(schedule.next_due(), 2s);
}

}  // namespace
}  // namespace bloomery::test
