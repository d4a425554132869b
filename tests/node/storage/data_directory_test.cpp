#include "node/storage/directory/data_directory.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>

#include "common/base/limits.hpp"
#include "node/storage/disk/disk.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"
#include "tests/support/files.hpp"
#include "tests/support/serve.hpp"
#include "tests/support/temp_dir.hpp"
#include "tests/support/wait.hpp"

namespace bloomery::test {
namespace {

namespace fs = std::filesystem;
using namespace node;
using limits::mib;
using testing::HasSubstr;

std::vector<fs::path> files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator{folder}) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  return files;
}

class Directory : public testing::Test {
 protected:
  std::unique_ptr<DataDirectory> open(Mode mode = Mode::serve) {
    auto opened = DataDirectory::open({path, mode});
    if (!opened) throw std::runtime_error{opened.error().message};
    return *std::move(opened);
  }

  std::string refusal(Mode mode = Mode::serve) {
    const auto opened = DataDirectory::open({path, mode});
    return opened ? "" : opened.error().message;
  }

  // Leaves a checkpoint, and later entries from a second run.
  void fill(Mode mode, bool stop_cleanly) {
    history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(2))});
    for (int batch = 0; batch < 6; ++batch)
      history.append(add_keys({1, 0}, batch, 200, history.new_ticket()));
    {
      const auto directory = open(mode);
      ASSERT_TRUE(directory->set_cluster(7, shard_count));
      PlainReplica replica{history, directory->storage()};
      replica.advance_to(4);
      replica.checkpoint();
    }
    const auto directory = open(mode);
    PlainReplica replica{history, directory->storage()};
    replica.advance_to(history.last());
    replica.advance_to(history.last());
    ASSERT_TRUE(!stop_cleanly || directory->mark_clean());
  }

  // Whether `serve` would refuse the directory or the shard. If not, it must have lost nothing.
  bool damage_is_noticed() {
    const auto opened = DataDirectory::open({path, Mode::serve});
    if (!opened) {
      EXPECT_THAT(opened.error().message, HasSubstr("is damaged"));
      return true;
    }
    const RecoveredShard found = (*opened)->storage().recover(0, shard_count, budget).value();
    if (found.loaded && !found.loaded->damaged.empty()) return true;
    EXPECT_TRUE(found.loaded ? essence(found.loaded->state) == essence(history.state())
                             : found.damage.find("of shard 0 is damaged: ") != std::string::npos);
    return !found.loaded;
  }

  TempDir folder;
  fs::path path = folder.path() / "not" / "yet there";
  History history;
  MemoryBudget budget{64 * mib};
};

TEST_F(Directory, KeepsItsIdentityUntilItIsEmptied) {
  const NodeId node = open()->identity().node;
  ASSERT_TRUE(open()->set_cluster(7, 16));
  const Identity identity = open()->identity();
  EXPECT_TRUE(identity.node == node && identity.cluster == 7 && identity.shards == 16);
  fs::remove_all(path);
  EXPECT_NE(open()->identity().node, node);
}

TEST_F(Directory, HasOneUserAndOneMode) {
  auto first = open();
  EXPECT_THAT(refusal(), HasSubstr("is locked by another process"));
  first.reset();
  EXPECT_THAT(refusal(Mode::node), HasSubstr("belongs to `bloomery serve`"));
  EXPECT_EQ(refusal(), "");
}

TEST_F(Directory, OfANewerFormatIsRefusedByName) {
  Identity identity = open()->identity();
  std::string newer = encode_identity(identity) + "with more fields";
  newer[8] = 3;
  write_file(path / "identity", newer);
  EXPECT_THAT(refusal(), HasSubstr("has format 3, and this version reads format 2"));
  identity.filter_format = 2;
  write_file(path / "identity", encode_identity(identity));
  EXPECT_THAT(refusal(), HasSubstr("holds filters of format 2, and this version reads filters of format 1"));
}

TEST_F(Directory, ThatHoldsOtherFilesIsLeftAlone) {
  fs::create_directories(path / "log");
  write_file(path / "log" / "mine", "precious");
  EXPECT_THAT(refusal(), HasSubstr("holds other files, such as \"log\""));
  EXPECT_EQ(files_in(path).size(), 1U);
  path /= "log/mine";
  EXPECT_THAT(refusal(), HasSubstr("cannot be used: Not a directory"));
}

TEST_F(Directory, WhoseFirstStartWasCutShortStartsAgain) {
  open();
  fs::rename(path / "identity", path / "identity.first");
  fs::remove(path / "pages" / "CURRENT");
  EXPECT_EQ(refusal(), "");
}

TEST_F(Directory, KnowsWhetherItsLastUserStoppedCleanly) {
  EXPECT_TRUE(open()->stopped_cleanly());
  EXPECT_FALSE(open()->stopped_cleanly());
  ASSERT_TRUE(open()->mark_clean());
  EXPECT_TRUE(open()->stopped_cleanly());
  EXPECT_FALSE(open()->stopped_cleanly());
}

TEST_F(Directory, AfterACleanStopNoticesHarmToAnyFileOrLosesNothing) {
  fill(Mode::serve, true);
  const fs::path whole = std::exchange(path, folder.path() / "harmed");
  const auto cut = [](const fs::path& file, std::uintmax_t size) { fs::resize_file(file, size); };
  const std::map<std::string, std::function<void(const fs::path&)>> harms{
      {"lost", [](const fs::path& file) { fs::remove(file); }},
      {"halved", [&](const fs::path& file) { cut(file, fs::file_size(file) / 2); }},
      {"one byte short", [&](const fs::path& file) { cut(file, fs::file_size(file) - 1); }},
      {"flipped", [](const fs::path& file) { flip_a_bit(file, fs::file_size(file) / 3); }}};
  int noticed = 0;
  for (const fs::path& file : files_in(whole)) {
    const fs::path name = file.lexically_relative(whole);
    if (fs::is_empty(file) || name.filename().string().starts_with("OPTIONS") || name.filename() == "LOG")
      continue;
    for (const auto& [how, harm] : harms) {
      SCOPED_TRACE(name.string() + " is " + how);
      fs::remove_all(path);
      fs::copy(whole, path, fs::copy_options::recursive);
      harm(path / name);
      noticed += damage_is_noticed() ? 1 : 0;
    }
  }
  EXPECT_GT(noticed, 20);
}

TEST_F(Directory, AfterACleanStopNoticesALogThatWentBack) {
  open();
  fs::copy(path / "log", folder.path() / "earlier");
  fill(Mode::serve, true);
  fs::remove_all(path / "log");
  fs::rename(folder.path() / "earlier", path / "log");
  EXPECT_THAT(refusal(), HasSubstr("is damaged in log/: it has lost writes that it held at the last stop"));
}

TEST_F(Directory, AfterACrashNoticesThatItsJournalIsGone) {
  fill(Mode::serve, false);
  fs::remove(path / "log" / "journal-0");
  EXPECT_TRUE(damage_is_noticed());
  EXPECT_TRUE(damage_is_noticed()) << "at the second start";
}

TEST_F(Directory, OfANodeSetsADamagedDatabaseAsideAndVouchesForNoShard) {
  fill(Mode::node, true);
  fs::remove(path / "pages" / "CURRENT");
  EXPECT_THAT(open(Mode::node)->damage(),
              HasSubstr("pages/ was damaged, and is set aside as pages.damaged/"));
  const auto directory = open(Mode::node);
  EXPECT_EQ(directory->damage(), "");
  for (ShardId shard = 0; shard < shard_count; ++shard) {
    const RecoveredShard found = directory->storage().recover(shard, shard_count, budget).value();
    EXPECT_TRUE(!found.loaded && found.meta->incomplete);
  }
}

class DiskThreads : public testing::Test {
 protected:
  static std::vector<DiskJob> one_log_write() { return {DiskJob{.work = job::WriteLog{}}}; }

  MemoryDatabase log;
  MemoryDatabase pages;
  Storage storage{log, pages};
  std::atomic<std::uint64_t> free = 900 * mib;
  std::atomic<std::size_t> results = 0;
  std::atomic<int> fatal = 0;
  Disk disk{storage,
            {.measure = [this] { return DiskSpace{1000 * mib, free}; },
             .on_results = [this](const std::vector<DiskResult>& given) { results += given.size(); },
             .on_fatal = [this](const std::string&) { fatal += 1; }}};
};

TEST_F(DiskThreads, HoldAWriteWhileThereIsNoSpaceAndSaySo) {
  EXPECT_FALSE(disk.shortage());
  log.fail_with(DiskError::Kind::no_space);
  disk.submit(one_log_write());
  ASSERT_TRUE(wait_until([&] { return disk.shortage().has_value(); }));
  EXPECT_EQ(results, 0U);
  log.fail_with({});
  ASSERT_TRUE(wait_until([&] { return results == 1 && !disk.shortage(); }));

  free = 100 * mib;
  ASSERT_TRUE(wait_until([&] { return disk.shortage().has_value(); }));
  EXPECT_EQ(disk.shortage()->needed, 200 * mib);
  EXPECT_TRUE(disk.stop());
}

TEST_F(DiskThreads, AcknowledgeNothingOnceAWriteHasFailed) {
  pages.fail_with(DiskError::Kind::io);
  disk.submit({DiskJob{.work = job::WritePages{.flush = true}}});
  ASSERT_TRUE(wait_until([&] { return fatal > 0; }));
  pages.fail_with({});
  disk.submit(one_log_write());
  EXPECT_FALSE(disk.stop());
  EXPECT_TRUE(results == 0 && fatal == 1);
}

class ServeOnDisk : public testing::Test {
 protected:
  static constexpr std::uint64_t batch_keys = 32 * 1024;

  ServeOnDisk() {
    for (std::uint64_t key = 0; key < batch_keys; ++key) keys += fmt::format("{}\n", key);
    EXPECT_EQ(http.put("/v1/filters/f", R"({"capacity":100000})").status, 201);
  }

  // Each key takes eight bytes of log, new or not.
  void log_bytes(std::uint64_t bytes) {
    for (std::uint64_t logged = 0; logged < bytes; logged += 8 * batch_keys)
      ASSERT_EQ(send("add").status, 200);
  }

  HttpReply send(const std::string& operation) {
    return http.post("/v1/filters/f/" + operation, keys, {{"Content-Type", "text/plain"}});
  }

  std::uintmax_t bytes_on_disk() const {
    std::uintmax_t bytes = 0;
    for (const fs::path& file : files_in(serve.data())) {
      std::error_code gone;
      if (const std::uintmax_t size = fs::file_size(file, gone); !gone) bytes += size;
    }
    return bytes;
  }

  Serve serve{{"--max-memory", "128MiB"}};
  HttpClient http = serve.client();
  std::string keys;
};

TEST_F(ServeOnDisk, StaysBoundedUnderEndlessWrites) {
  for (int round = 0; round < 4; ++round) {
    log_bytes(32 * mib);
    ASSERT_TRUE(wait_until([&] { return bytes_on_disk() < 48 * mib; }))
        << bytes_on_disk() << " in round " << round;
  }
  serve.restart();
  const HttpReply reply = send("check");
  EXPECT_TRUE(reply.status == 200 && reply.body.find("false") == std::string::npos);
}

TEST_F(ServeOnDisk, NamesACorruptPageAndNeverAnswersFromIt) {
  log_bytes(6 * mib);
  const auto holds_pages = [](const fs::path& file) { return file.extension() == ".blob"; };
  ASSERT_TRUE(wait_until([&] { return std::ranges::any_of(files_in(serve.data() / "pages"), holds_pages); }));
  ASSERT_EQ(serve.terminate(), 0);
  for (const fs::path& file : files_in(serve.data() / "pages")) {
    if (holds_pages(file)) flip_a_bit(file, filter::page_bytes * 3 / 2);
  }
  serve.start();
  HttpReply reply;
  ASSERT_TRUE(wait_until([&] { return (reply = send("check")).status != 0; }));
  EXPECT_EQ(reply.status, 503);
  EXPECT_THAT(
      reply.body,
      testing::ContainsRegex("is damaged: filter [0-9a-f]{16}, partition 0, layer 0, page 1 cannot be read"));
}

}  // namespace
}  // namespace bloomery::test
