#include "node/storage/log_store.hpp"

#include <gtest/gtest.h>

#include <random>

#include "tests/storage/memory_database.hpp"

namespace bloomery::test {
namespace {

using namespace node;

// A shard's log as a plain map, which appends, truncates, trims and starts anew at random.
struct PlainLog {
  LogMeta meta;
  std::map<LogIndex, Epoch> epochs;

  job::WriteLog change(std::mt19937_64& random, Epoch epoch) {
    const auto between = [&](LogIndex low, LogIndex high) { return low + random() % (high - low + 1); };
    switch (random() % 12) {
      case 0:
        meta.last = meta.base.index = between(0, meta.last + 3);
        break;
      case 1:
      case 2:
        meta.last = between(meta.base.index, meta.last);
        break;
    }
    job::WriteLog write;
    for (auto count = random() % 4; count > 0; --count) {
      epochs[++meta.last] = epoch;
      write.entries.push_back(std::make_shared<Entry>(Entry{.position = {epoch, meta.last}}));
    }
    if (random() % 8 == 0) meta.base.index = between(meta.base.index, meta.last);
    write.meta = meta;
    return write;
  }
};

TEST(LogStore, AnyGroupingOfWritesAndRestartsReadsBackAsAPlainLog) {
  std::mt19937_64 random{1};
  MemoryDatabase database;
  LogWriter writer{database};
  std::array<PlainLog, 2> logs;
  for (Epoch epoch = 1; epoch < 6000;) {
    if (random() % 10 == 0) writer = LogWriter{database};
    std::vector<DiskJob> jobs;
    for (auto count = 1 + random() % 6; count > 0; --count) {
      const ShardId shard = random() % 2;
      jobs.push_back({.shard = shard, .work = logs[shard].change(random, ++epoch)});
    }
    ASSERT_TRUE(writer.write(jobs));

    std::size_t most_values = 0;
    for (const ShardId shard : {0U, 1U}) {
      const PlainLog& log = logs[shard];
      most_values += 1 + log.meta.last - log.meta.base.index;
      LogIndex next = log.meta.base.index + 1 + random() % 2;
      const Result<void> read = LogReader{database, shard}.scan(next, log.meta.last, [&](EntryPtr entry) {
        EXPECT_EQ(entry->position, (LogPosition{log.epochs.at(next), next}));
        return ++next;
      });
      ASSERT_TRUE(read) << read.error().message;
      ASSERT_GT(next, log.meta.last);
    }
    ASSERT_LE(database.values().size(), most_values);
  }
}

}  // namespace
}  // namespace bloomery::test
