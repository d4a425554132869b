#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "node/shard/payload.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/journal/journal.hpp"
#include "tests/node/storage/history.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/memory_file.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using testing::HasSubstr;

constexpr std::size_t block = Journal::block_bytes;
constexpr SegmentSizes sizes{4 * block, 5};

// Each record fills most of one block.
class JournalDamage : public testing::Test {
 protected:
  JournalDamage() { EXPECT_TRUE(journal->create(7)); }

  Stored<void> append(const Command& command) {
    const auto entry =
        std::make_shared<Entry>(Entry{.position = {1, last + 1}, .payload = payload_of(command)});
    return journal->append(std::vector<DiskJob>{{.work = job::WriteLog{{.last = last + 1}, {entry}}}})
        .map([this] { ++last; });
  }

  void append_records(int count) {
    while (count-- > 0) ASSERT_TRUE(append(add_keys({1, 0}, ++batches, 400, {})));
  }

  // What a start says, after a crash that kept nothing of the database.
  std::string restart() {
    database.crash(0);
    const Stored<void> started = journal.emplace(database, files.open(), sizes).recover();
    return started ? "" : started.error().message;
  }

  [[nodiscard]] std::string all_segments() const {
    std::string bytes;
    for (const auto& [segment, content] : files.contents) bytes += content.synced;
    return bytes;
  }

  Result<outcome::LogRead> read_from(LogIndex first) {
    return LogReader{journal->log(), 0}.read({first, last, SIZE_MAX});
  }

  void lose_unsynced_note() { files.note.written = files.note.synced; }
  LogIndex last_stored() { return LogReader{database, 0}.meta().value().value_or(LogMeta{}).last; }

  MemoryDatabase database;
  MemoryFiles files;
  std::optional<Journal> journal{std::in_place, database, files.open(), sizes};
  LogIndex last = 0;
  unsigned batches = 0;
};

TEST_F(JournalDamage, AnyFlippedBitOfTheLastRecordIsNoticedEvenWithoutTheNote) {
  append_records(2);
  lose_unsynced_note();
  const auto whole = files.contents;
  for (std::size_t byte = 0; byte < 7 * journal::sector_bytes; ++byte) {
    files.contents = whole;
    files.contents[0].written[block + byte] ^= static_cast<char>(1 << byte % 8);
    ASSERT_EQ(restart(), "record 2 of the journal is corrupt") << "at byte " << byte;
  }
}

TEST_F(JournalDamage, ALostTailIsNoticedOnceItsNoteIsSynced) {
  append_records(3);
  ASSERT_TRUE(journal->sync_note());
  lose_unsynced_note();
  overwrite(files.contents[0].written, block, std::string(2 * block, '\0'));
  EXPECT_EQ(restart(), "record 2 of the journal is missing, though 3 were synced");
  EXPECT_EQ(last_stored(), 1U) << "what came before is kept";
}

TEST_F(JournalDamage, TwoCrashesThatTearTheSameRecordAreNoDamage) {
  append_records(1);
  const MemoryFiles::Content note = files.note;
  append_records(1);
  const std::string first_try = files.contents[0].written.substr(block, block);
  files.contents[0].written.replace(block, journal::sector_bytes, journal::sector_bytes, '\0');
  files.note = note;
  ASSERT_EQ(restart(), "");
  last = 1;
  append_records(1);
  overwrite(files.contents[0].written, block + 1024, first_try.substr(1024, 512));
  files.note = note;
  EXPECT_EQ(restart(), "");
  EXPECT_EQ(last_stored(), 1U);
}

TEST_F(JournalDamage, ASalvageFilesTheRecordsBeyondIt) {
  append_records(3);
  files.contents[0].written[block + 100] ^= 1;
  ASSERT_THAT(restart(), HasSubstr("record 2"));
  EXPECT_FALSE(journal->salvage().value());
  EXPECT_TRUE(LogReader(journal->log(), 0).read({3, 3, SIZE_MAX}));
  EXPECT_EQ(last_stored(), 3U);
}

TEST_F(JournalDamage, APurgeLeavesNoNameInTheFilesAndLosesNothing) {
  const auto names = [this] { return all_segments(); };
  for (int round = 0; round < 12; ++round) {
    ASSERT_TRUE(append(command::Expire{"a private name"}));
    append_records(round % 7);
    ASSERT_THAT(names(), HasSubstr("a private name"));
    ASSERT_TRUE(journal->purge());
    ASSERT_EQ(names().find_first_not_of('\0'), std::string::npos);
    ASSERT_TRUE(journal->purge());
    append_records(round % 2);
    if (round % 3 == 0) ASSERT_EQ(restart(), "");
  }
  ASSERT_EQ(restart(), "");
  EXPECT_EQ(LogReader(journal->log(), 0).read({1, last, SIZE_MAX}).value().entries.size(), last);
}

TEST_F(JournalDamage, PurgesLeaveALargeLogWhereItIsOnlyForHalfAnHour) {
  ASSERT_TRUE(append(command::Expire{"a private name"}));
  append_records(14);
  int purges = 0;
  for (; purges < 40 && testing::Value(all_segments(), HasSubstr("a private name")); ++purges)
    ASSERT_TRUE(journal->purge());
  EXPECT_EQ(purges, 30);
  EXPECT_EQ(files.contents.size(), 2U);
  ASSERT_EQ(restart(), "");
  EXPECT_EQ(read_from(1).value().entries.size(), last);
}

TEST_F(JournalDamage, InAnIndexedRecordIsNamedByTheLogAndCostsNoOtherEntry) {
  append_records(3);
  ASSERT_TRUE(journal->save());
  files.contents[0].written[block + 1000] ^= 1;
  ASSERT_EQ(restart(), "");
  for (const bool filed : {false, true}) {
    if (filed) ASSERT_TRUE(journal->purge());
    EXPECT_EQ(read_from(1).error().message, "the log of shard 0 is damaged: entry 2 is corrupt");
    EXPECT_EQ(LogReader(journal->log(), 0).read({1, 1, SIZE_MAX}).value().entries.size(), 1U);
    EXPECT_EQ(read_from(3).value().entries.size(), 1U);
  }
}

TEST_F(JournalDamage, ANewJournalKeepsTheEntriesOfTheOldOne) {
  append_records(10);
  ASSERT_TRUE(journal->save());
  ASSERT_TRUE(journal.emplace(database, files.open(), sizes).create(8));
  ASSERT_EQ(restart(), "");
  EXPECT_EQ(read_from(1).value().entries.size(), last);
}

TEST_F(JournalDamage, NoSegmentIsOverwrittenUnderAReader) {
  append_records(3);
  ASSERT_TRUE(journal->catch_up());
  LogReader early{journal->log(), 0};
  ASSERT_TRUE(journal->purge());
  append_records(30);
  EXPECT_EQ(early.read({1, 3, SIZE_MAX}).value().entries.size(), 3U);
}

TEST_F(JournalDamage, WhatAConflictLeavesOfAReferenceOutlastsItsSegment) {
  append_records(5);
  ASSERT_TRUE(journal->save());
  last = 2;
  ASSERT_TRUE(journal->append(std::vector<DiskJob>{{.work = job::WriteLog{{.last = last}}}}));
  ASSERT_TRUE(journal->tend());
  append_records(4);
  ASSERT_EQ(restart(), "");
  EXPECT_EQ(read_from(1).value().entries.size(), last);
}

TEST_F(JournalDamage, TheEndOfALongRecordDoesNotOutlastTheNextUseOfItsSegment) {
  append_records(3);
  ASSERT_TRUE(append(command::Expire{std::string(3 * block, 'x') + "a private name"}));
  ASSERT_THAT(all_segments(), HasSubstr("a private name"));
  for (int record = 0; record < 40; ++record) {
    const LogMeta trimmed{.base = {1, last}, .last = last};
    ASSERT_TRUE(journal->append(std::vector<DiskJob>{{.work = job::WriteLog{trimmed}}}));
  }
  EXPECT_THAT(all_segments(), testing::Not(HasSubstr("a private name")));
}

TEST_F(JournalDamage, ASalvageThatHasLostItsPlaceTakesNoLogBack) {
  append_records(6);
  ASSERT_TRUE(journal->save());
  const auto early = files.contents;
  ASSERT_TRUE(journal.emplace(database, files.open(), sizes).create(7));
  files.contents[0] = early.at(0);
  database.damage(journal::progress_key, "");
  ASSERT_THAT(restart(), HasSubstr("lost its place"));
  ASSERT_TRUE(journal->salvage());
  EXPECT_EQ(read_from(1).value().entries.size(), last);
}

// The numbers are those of a directory of data format 2, and may never change.
TEST(JournalFraming, IsPinned) {
  std::string buffer(3 * block, 'y');
  const std::string_view record = journal::frame({7, 3}, std::string(600, 'x'), buffer);
  EXPECT_EQ(record.size(), block);
  EXPECT_EQ(checksum("", record), 11162956371449185270U);
  EXPECT_EQ(checksum("", journal::encode_note({7, 3})), 17561387407154618473U);
}

TEST_F(JournalDamage, ACorruptNoteIsNoLoss) {
  append_records(2);
  files.note.written[9] ^= 1;
  EXPECT_EQ(restart(), "");
  EXPECT_EQ(last_stored(), 2U);
}

}  // namespace
}  // namespace bloomery::test
