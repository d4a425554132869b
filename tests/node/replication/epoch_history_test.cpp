#include "node/replication/epoch_history.hpp"

#include <gtest/gtest.h>

namespace bloomery::node {
namespace {

Entry pass(LogPosition position, ProtocolVersion version) {
  return {.position = position, .version = version};
}

TEST(EpochHistory, KnowsNothingOfTheEntriesBeforeTheUpgrade) {
  EpochHistory history;
  history.include(pass({1, 1}, 0));
  EXPECT_TRUE(history.starts.empty());
  history.include(pass({2, 2}, 2));
  EXPECT_FALSE(history.excludes({1, 1}));
  EXPECT_TRUE(history.excludes({1, 2}));
}

TEST(EpochHistory, HoldsTheEntriesOfALeaderThatHadNotHeardOfTheUpgrade) {
  EpochHistory history;
  history.include(pass({1, 1}, 2));
  history.include(pass({2, 2}, 0));
  history.include(pass({2, 3}, 2));
  EXPECT_FALSE(history.excludes({2, 2}));
  EXPECT_TRUE(history.excludes({1, 2}));
}

}  // namespace
}  // namespace bloomery::node
