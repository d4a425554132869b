#include "node/storage/disk/gathering.hpp"

#include <gtest/gtest.h>

namespace bloomery::node {
namespace {

// One entry in each shard whose bit is set.
Gathering::Entries one_in(unsigned shards) { return {shards, Gathering::Shards{shards}.count()}; }

TEST(Gathering, ALoneWriterWhoGoesRoundTheShardsNeverWaits) {
  Gathering gathering;
  for (unsigned write = 0; write < 30; ++write)
    EXPECT_LE(gathering.after_sync(one_in(write < 10 ? 1 : 1U << (write % 3)), 200us, {}).entries, 1);
}

TEST(Gathering, WritersWhoSharedASyncAreAwaitedWithThoseWhoMissedIt) {
  const Gathering::Wait wait = Gathering{}.after_sync({1, 5}, 200us, {1, 3});
  EXPECT_EQ(wait.entries, 8);
  EXPECT_EQ(wait.longest, 800us);
  EXPECT_EQ(Gathering{}.after_sync({1, 5}, 1s, {}).longest, 2ms);
}

TEST(Gathering, ShardsThatKeepComingInOneBurstAreAwaitedUntilThatChanges) {
  Gathering gathering;
  std::size_t awaited = 0;
  for (int burst = 0; burst < 3; ++burst) {
    EXPECT_EQ(awaited, 0);
    EXPECT_EQ(gathering.after_sync(one_in(0b001), 200us, one_in(0b110)).entries, 0);
    awaited = gathering.after_sync(one_in(0b110), 200us, {}).entries;
  }
  EXPECT_EQ(awaited, 3);
  EXPECT_EQ(gathering.after_sync(one_in(0b111), 200us, {}).entries, 3);
  EXPECT_EQ(gathering.after_sync(one_in(0b011), 200us, {}).entries, 0);
}

}  // namespace
}  // namespace bloomery::node
