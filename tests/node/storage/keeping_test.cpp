// What a data directory keeps, what it lets go, and whom it lets read.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/base/limits.hpp"
#include "node/storage/directory/data_directory.hpp"
#include "node/storage/repair/repair.hpp"
#include "tests/node/storage/faulty_file_system.hpp"
#include "tests/node/storage/plain_replica.hpp"
#include "tests/support/files.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;
using namespace node;
using testing::HasSubstr;

class Keeping : public testing::Test {
 protected:
  std::unique_ptr<DataDirectory> open(Mode mode, rocksdb::Env* env = nullptr) {
    auto opened =
        DataDirectory::open({.path = path, .mode = mode, .memory_hint = 32 * limits::mib, .env = env});
    if (!opened) throw std::runtime_error{opened.error().message};
    return *std::move(opened);
  }

  // Leaves a checkpoint at entry 4, and the rest in the journal.
  void fill(Mode mode, rocksdb::Env* env = nullptr) {
    history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(2))});
    for (unsigned batch = 0; batch < 6; ++batch)
      history.append(add_keys({1, 0}, batch, 200, history.new_ticket()));
    const auto directory = open(mode, env);
    ASSERT_TRUE(directory->set_cluster(7, shard_count));
    PlainReplica replica{history, directory->storage()};
    replica.advance_to(4);
    replica.checkpoint();
    replica.advance_to(history.last());
    replica.advance_to(history.last());
  }

  RecoveredShard recover(DataDirectory& directory) {
    return directory.storage().recover(0, shard_count, budget).value();
  }

  bool is_whole(DataDirectory& directory) {
    const RecoveredShard found = recover(directory);
    return found.loaded && essence(found.loaded->state) == essence(history.state());
  }

  TempDir folder;
  fs::path path = folder.path() / "data";
  History history;
  MemoryBudget budget{64 * limits::mib};
};

TEST_F(Keeping, ANodeThatLacksAFolderChangesNothingUntilItIsBack) {
  fill(Mode::node);
  for (const std::string name : {"log", "pages"}) {
    fs::rename(path / name, folder.path() / "away");
    for (const bool mount_point_is_there : {false, true}) {
      if (mount_point_is_there) fs::create_directory(path / name);
      EXPECT_THAT(DataDirectory::open({path, Mode::node}).error().message, HasSubstr(name + "/ is missing"));
    }
    fs::rename(folder.path() / "away", path / name);
    EXPECT_TRUE(is_whole(*open(Mode::node)));
  }
}

TEST_F(Keeping, ANodeWhoseLogIsGivenUpKeepsItsCheckpoints) {
  fill(Mode::node);
  fs::remove_all(path / "log");
  ASSERT_TRUE(repair(path, UnixTime{}));
  const RecoveredShard found = recover(*open(Mode::node));
  EXPECT_TRUE(!found.loaded && found.meta->incomplete);
  EXPECT_EQ(found.checkpoint.index, 4U);
}

TEST_F(Keeping, ANodeWithABadJournalKeepsItsLogAndEachThingThatItSetsAside) {
  fill(Mode::node);
  for (const std::string aside : {"log.damaged", "log.damaged.2"}) {
    std::string journal = read_file(path / "log" / "journal-0");
    journal.at(journal.find_last_not_of('\0')) ^= 1;
    write_file(path / "log" / "journal-0", journal);
    const auto directory = open(Mode::node);
    EXPECT_THAT(directory->damage(), HasSubstr("set aside as " + aside + "/"));
    EXPECT_TRUE(read_file(path / aside / "journal-0") == journal);
    const RecoveredShard found = recover(*directory);
    EXPECT_TRUE(!found.loaded && found.meta->incomplete);
    EXPECT_EQ(found.meta->last, history.last());
  }
  EXPECT_TRUE(fs::exists(path / "log.damaged" / "journal-0"));
}

TEST_F(Keeping, ANodeWhoseDatabaseDoesNotOpenCanStillGoOnFromItsRecords) {
  fill(Mode::node);
  for (const std::string name : {"pages", "log"}) {
    fs::remove(path / name / "CURRENT");
    EXPECT_THAT(open(Mode::node)->damage(), HasSubstr("set aside as " + name + ".damaged/"));
    const auto directory = open(Mode::node);
    const RecoveredShard found = recover(*directory);
    EXPECT_TRUE(!found.loaded && found.meta->incomplete) << name;
    EXPECT_EQ(found.checkpoint.index, 4U) << name;
    EXPECT_EQ(found.meta->last, history.last()) << name;
  }
  const auto directory = open(Mode::node);
  const auto salvaged =
      directory->storage().run({.work = job::Salvage{shard_count, &budget}}).value().value();
  EXPECT_EQ(std::get<outcome::Salvaged>(salvaged.outcome).shard->state.digest(), history.state().digest());
}

TEST_F(Keeping, ADatabaseThatWentBackBehindAWholeJournalIsRepairedWithoutLoss) {
  open(Mode::serve);
  const fs::path earlier = folder.path() / "earlier";
  fs::copy(path / "log", earlier);
  fill(Mode::serve);
  {
    const auto directory = open(Mode::serve);
    PlainReplica replica{history, directory->storage()};
    for (int write = 0; write < 20; ++write) {
      replica.advance_to(history.last());
      ASSERT_TRUE(directory->storage().write_back());
    }
    ASSERT_TRUE(directory->mark_clean());
  }
  for (const char* journal : {"journal-0", "journal-1"})
    fs::rename(path / "log" / journal, earlier / journal);
  fs::remove_all(path / "log");
  fs::rename(earlier, path / "log");

  EXPECT_THAT(DataDirectory::open({path, Mode::serve}).error().message, HasSubstr("it has lost writes"));
  const Diagnosis found = repair(path, UnixTime{}).value();
  EXPECT_THAT(found.damage, testing::ElementsAre(HasSubstr("it has lost writes")));
  EXPECT_FALSE(found.others_may_be_gone);
  EXPECT_TRUE(DataDirectory::open({path, Mode::serve}));
}

TEST_F(Keeping, ALogThatWentBackIsNoticedAfterACrashToo) {
  open(Mode::serve);
  fs::copy(path / "log", folder.path() / "earlier");
  fill(Mode::serve);
  fs::remove_all(path / "log");
  fs::rename(folder.path() / "earlier", path / "log");
  EXPECT_THAT(DataDirectory::open({path, Mode::serve}).error().message,
              HasSubstr("record 1 of the journal is missing"));
}

TEST_F(Keeping, NoOtherUserCanReadAnythingEvenInAnOlderDirectory) {
  const auto shared = [this] {
    std::vector<fs::path> paths{path};
    for (const auto& entry : fs::recursive_directory_iterator{path}) paths.push_back(entry);
    std::erase_if(paths, [](const fs::path& one) {
      return (fs::status(one).permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
             fs::perms::none;
    });
    return paths;
  };
  fill(Mode::serve);
  EXPECT_THAT(shared(), testing::IsEmpty());
  for (const auto& entry : fs::recursive_directory_iterator{path}) fs::permissions(entry, fs::perms{0755});
  fs::permissions(path, fs::perms{0755});
  open(Mode::serve);
  EXPECT_THAT(shared(), testing::IsEmpty());
}

TEST_F(Keeping, WhatIsErasedLeavesEveryFileOfADatabase) {
  const auto on_disk = [this](std::string_view secret) {
    return std::ranges::any_of(fs::directory_iterator{path}, [&](const auto& file) {
      return read_file(file).find(secret) != std::string::npos;
    });
  };
  const auto database =
      RocksDatabase::open(path, {.create = true, .purge_period = 100ms, .names_in_keys = true}).value();
  Batch filled;
  filled.put("a private name", "private hashes" + std::string(1000, ' '));
  filled.put("kept", "other hashes" + std::string(1000, ' '));
  ASSERT_TRUE(database->write(filled) && database->sync());
  ASSERT_TRUE(wait_until([&] { return on_disk("private name") && on_disk("private hashes"); }));
  Batch erased;
  erased.erase("a private name");
  ASSERT_TRUE(database->write(erased) && database->sync());
  EXPECT_TRUE(wait_until([&] { return !on_disk("private") && on_disk("other hashes"); }));
}

TEST_F(Keeping, ASpentQuotaIsAFullDiskAndEndsLikeOne) {
  FaultyFileSystem files;
  files.report_as_quota();
  const auto database = RocksDatabase::open(path, {.create = true, .env = files.env()}).value();
  Batch batch;
  batch.put("key", "value");
  ASSERT_TRUE(database->write(batch));
  files.fill_after(0);
  EXPECT_EQ(database->sync().error().kind, DiskError::Kind::no_space);
  EXPECT_EQ(database->snapshot()->get("key").value(), "value");
  files.give_space_back();
  EXPECT_TRUE(wait_until([&] { return database->write(batch) && database->sync(); }));
}

}  // namespace
}  // namespace bloomery::test
