#include "node/server/recovery_queue.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>

#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

using namespace node;

TEST(RecoveryQueue, TakesWhatIsAskedForFirstAndEndsAtAFailure) {
  std::latch begun{1};
  std::latch asked{1};
  std::vector<ShardId> recovered;
  std::atomic<bool> failed = false;
  const auto recover = [&](ShardId shard) -> Result<RecoveredShard> {
    if (shard == 0) begun.count_down();
    asked.wait();
    if (shard == 2) return fail(ErrorCode::out_of_memory, "a test said so");
    return RecoveredShard{{.replayed_bytes = shard}};
  };
  RecoveryQueue queue{{0, 1, 2, 3, 4, 5, 6},
                      {.recover = recover,
                       .on_recovered = [&recovered](ShardId shard) { recovered.push_back(shard); },
                       .on_failed = [&failed](const Error& /*error*/) { failed = true; }},
                      system_threads(),
                      1};
  begun.wait();
  queue.on_asked(4, true);
  for (const ShardId shard : {6U, 0U, 5U, 6U}) queue.on_asked(shard, false);
  asked.count_down();
  ASSERT_TRUE(wait_until([&failed] { return failed.load(); }));
  queue.stop();
  EXPECT_THAT(recovered, testing::ElementsAre(0, 6, 5, 4, 1));
  EXPECT_EQ(queue.take(5).replayed_bytes, 5U);
}

}  // namespace
}  // namespace bloomery::test
