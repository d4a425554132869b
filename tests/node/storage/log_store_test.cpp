#include "node/storage/journal/log_store.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "node/storage/storage.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/memory_file.hpp"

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

  bool is_in(Database& database, ShardId shard) const {
    LogReader reader{database, shard};
    const LogMeta stored = reader.meta().value().value_or(LogMeta{});
    const auto same = [&](const EntryPtr& entry) {
      return entry->position.epoch == epochs.at(entry->position.index);
    };
    if (stored.base != meta.base || stored.last != meta.last) return false;
    return std::ranges::all_of(reader.read({meta.base.index + 1, meta.last, SIZE_MAX}).value().entries, same);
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

class Journalled : public testing::Test {
 protected:
  Journalled() { EXPECT_TRUE(journal->create(7)); }

  // Of up to three blocks, each of whose sectors differs from any earlier one.
  std::vector<DiskJob> changes() {
    std::vector<DiskJob> jobs;
    for (auto count = 1 + random() % 80; count > 0; --count)
      jobs.push_back({.work = log.change(random, ++epoch)});
    return jobs;
  }

  Stored<void> restart() { return journal.emplace(database, files.open(), sizes).recover(); }

  static constexpr std::size_t file_bytes = 8 * Journal::block_bytes;
  SegmentSizes sizes{file_bytes, 4};
  std::mt19937_64 random{1};
  Epoch epoch = 0;
  PlainLog log;
  MemoryDatabase database;
  MemoryFiles files;
  std::optional<Journal> journal{std::in_place, database, files.open(), sizes};
};

TEST_F(Journalled, APowerCutKeepsEverySyncedWriteAndAllOrNoneOfTheNext) {
  std::array<int, 2> torn_and_whole{};
  for (int round = 0; round < 300; ++round) {
    for (auto count = random() % 16; count > 0; --count) {
      ASSERT_TRUE(journal->append(changes()));
      if (random() % 8 == 0) ASSERT_TRUE(journal->catch_up() && log.is_in(journal->log(), 0));
      if (random() % 16 == 0) ASSERT_TRUE(journal->save());
      if (random() % 8 == 0) ASSERT_TRUE(journal->tend(random() % 4 == 0));
      if (random() % 64 == 0) ASSERT_TRUE(journal->purge());
    }
    const PlainLog acknowledged = log;
    ASSERT_TRUE(random() % 2 == 0 || journal->tend());
    files.syncs_fail = true;
    ASSERT_FALSE(journal->append(changes()));
    files.syncs_fail = false;
    // A start after kill -9 shows what was never synced, and must then stand by it.
    const bool killed_first = random() % 4 == 0;
    if (killed_first) ASSERT_TRUE(restart() && log.is_in(journal->log(), 0));
    files.lose_power(random);
    database.crash(random());
    ASSERT_TRUE(restart());

    const bool whole = log.is_in(journal->log(), 0);
    ASSERT_TRUE(whole || (!killed_first && acknowledged.is_in(journal->log(), 0))) << "in round " << round;
    if (!whole) log = acknowledged;
    if (!killed_first) ++torn_and_whole[whole];
  }
  EXPECT_THAT(torn_and_whole, testing::Each(testing::Gt(20)));
  EXPECT_LE(files.contents[0].written.size(), file_bytes + 4 * Journal::block_bytes);
}

TEST_F(Journalled, OnlyTheEntriesOfAQuietShardAreWrittenTwice) {
  sizes.most = 16;
  ASSERT_TRUE(restart());
  const auto append = [&](ShardId shard, LogIndex base, LogIndex index, std::size_t bytes) {
    std::string command;
    codec::put_bytes(command, 1, "");
    const Entry entry{.position = {1, index},
                      .payload = Payload{bytes > 0 ? std::string(bytes, 'x') : command}};
    const job::WriteLog one{{.base = {1, base}, .last = index}, {std::make_shared<Entry>(entry)}};
    return journal->append(std::vector<DiskJob>{{.shard = shard, .work = one}}) && journal->tend();
  };
  std::uint64_t most_stored = 0;
  for (LogIndex index = 1; index <= 400; ++index) {
    ASSERT_TRUE(append(0, (index - 1) / 20 * 20, index, 7000));
    if (index % 10 == 0) ASSERT_TRUE(append(1, 0, index / 10, 0));
    most_stored = std::max<std::uint64_t>(most_stored, database.bytes());
  }
  EXPECT_LT(most_stored, 7000U);
  EXPECT_LE(files.contents.size(), 8U);
  database.crash(0);
  ASSERT_TRUE(restart());
  EXPECT_EQ(LogReader(journal->log(), 1).read({1, 40, SIZE_MAX}).value().entries.size(), 40U);

  ASSERT_TRUE(append(1, 41, 41, 0) && append(0, 401, 401, 0) && journal->save() && journal->tend(true));
  EXPECT_LE(files.contents.size(), 3U) << "a disk that is short of space gets the others back";
}

TEST_F(Journalled, AWriteThatFoundNoSpaceCanBeMadeAgain) {
  for (int round = 0; round < 40; ++round) {
    const std::vector<DiskJob> jobs = changes();
    files.syncs_fail = true;
    database.fail_with(DiskError::Kind::no_space);
    ASSERT_FALSE(journal->append(jobs));
    files.syncs_fail = false;
    database.fail_with({});
    ASSERT_TRUE(journal->append(jobs));
  }
  database.crash(0);
  EXPECT_TRUE(restart() && log.is_in(journal->log(), 0));
}

TEST_F(Journalled, DamageToAnyRecordIsNoticed) {
  const std::vector<DiskJob> small{{.work = job::WriteLog{}}};
  for (int record = 0; record < 10; ++record) ASSERT_TRUE(journal->append(small));
  const auto whole = files.contents;
  for (std::size_t record = 0; record < 10; ++record) {
    for (const std::size_t byte : {0, 8, 16, 30}) {
      files.contents = whole;
      files.contents[record / 8].written[record % 8 * Journal::block_bytes + byte] ^= 1;
      database.crash(0);
      const Stored<void> started = restart();
      ASSERT_FALSE(started);
      EXPECT_THAT(started.error().message, testing::StartsWith(fmt::format("record {} of", record + 1)));
    }
  }
}

TEST_F(Journalled, AFileThatWasCutShortIsNoticed) {
  ASSERT_TRUE(journal->append(changes()));
  files.contents[0].written.clear();
  EXPECT_EQ(restart().error().message, "file 0 of the journal was cut short");
}

TEST_F(Journalled, ReadingCommittedEntriesThatAreWrittenBackNeedsNoSpace) {
  MemoryDatabase pages;
  Storage storage{database, pages, &*journal};
  const auto write = [&](LogIndex index) {
    const job::WriteLog one{{.commit = index, .last = index}, {std::make_shared<Entry>(Entry{{1, index}})}};
    return storage.write_log(std::vector<DiskJob>{{.work = one}});
  };
  const auto count_from = [&](LogIndex first) {
    return storage.run({.work = job::ReadLog{first, 2, SIZE_MAX}}).map([](const auto& result) {
      return std::get<outcome::LogRead>(result->outcome).entries.size();
    });
  };
  ASSERT_TRUE(write(1) && storage.write_back() && write(2));
  database.fail_with(DiskError::Kind::no_space);
  EXPECT_EQ(count_from(1).value(), 1U);
  EXPECT_FALSE(count_from(2));
  database.fail_with({});
  EXPECT_EQ(count_from(2).value(), 1U);
}

TEST_F(Journalled, AnEntryThatHoldsNoCommandIsCarriedButNeverRead) {
  const auto entry = std::make_shared<Entry>(Entry{.position = {1, 1}, .payload = Payload{"no command"}});
  ASSERT_TRUE(journal->append(std::vector<DiskJob>{{.work = job::WriteLog{{.last = 1}, {entry}}}}));
  ASSERT_TRUE(journal->catch_up());
  EXPECT_EQ(LogReader(journal->log(), 0).read({1, 1, SIZE_MAX}).error().message,
            "the log of shard 0 is damaged: entry 1 is corrupt");
}

TEST_F(Journalled, ADatabaseThatWentBackFurtherThanTheJournalReachesIsNoticed) {
  const MemoryDatabase::Values earlier = database.values();
  for (int record = 0; record < 60; ++record) ASSERT_TRUE(journal->append(changes()));
  for (const auto& [key, value] : earlier) database.damage(key, *value);
  EXPECT_EQ(restart().error().kind, DiskError::Kind::corruption);
}

}  // namespace
}  // namespace bloomery::test
