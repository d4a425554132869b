#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "common/base/limits.hpp"
#include "node/storage/rocksdb/journal_files.hpp"
#include "tests/node/storage/faulty_file_system.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery::test {
namespace {

using namespace node;

// Memtables of two pages, so that RocksDB flushes parts of a partition by itself.
struct Machine {
  explicit Machine(const FaultyFileSystem::Image& image = {}, const std::filesystem::path& from = {})
      : options{.create = from.empty(), .memtable_bytes = 64 * limits::kib, .env = files.env()} {
    if (image) image(from, folder.path());
    log = opened(RocksDatabase::open(folder.path() / "log", options));
    pages = opened(RocksDatabase::open(folder.path() / "pages", options));
    RocksOptions two_records_a_file = options;
    two_records_a_file.memtable_bytes = 4 * Journal::block_bytes;
    journal = opened(open_journal(*log, folder.path() / "log", two_records_a_file));
    storage.emplace(*log, *pages, journal.get());
  }

  template <class T>
  static T opened(Stored<T> result) {
    if (!result) throw std::runtime_error{result.error().message};
    return *std::move(result);
  }

  TempDir folder;
  FaultyFileSystem files;
  RocksOptions options;
  std::unique_ptr<RocksDatabase> log;
  std::unique_ptr<RocksDatabase> pages;
  std::unique_ptr<Journal> journal;
  std::optional<Storage> storage;
};

enum class Story { checkpoint, eviction, snapshot_install };

class PowerCut : public testing::TestWithParam<Story> {
 protected:
  // What the disk has promised. During an install, it promises nothing.
  struct Cut {
    FaultyFileSystem::Image image;
    LogIndex acknowledged = 0;
  };

  PowerCut() {
    for (FilterId id = 1; id <= 3; ++id) {
      history.append(command::Create{history.new_ticket(), describe(id, 1, layer_of_pages(id == 1 ? 3 : 1))});
    }
    for (std::uint64_t batch = 0; batch < 15; ++batch) {
      if (batch == 5) history.append(CatalogWrite<request::Drop>{history.new_ticket(), {"f3"}});
      history.append(add_keys({1 + batch % 3, 0}, batch, 100, history.new_ticket()));
    }
    PlainReplica peer{history, source};
    peer.advance_to(12);
    peer.checkpoint();
  }

  void prepare(PlainReplica& replica) {
    replica.on_logged = [this](const LogMeta& meta) { acknowledged = meta.incomplete ? 0 : meta.last; };
    replica.advance_to(6);
    replica.checkpoint();
    if (GetParam() == Story::eviction) replica.keep_cold();
  }

  void tell(PlainReplica& replica) {
    if (GetParam() == Story::snapshot_install) {
      acknowledged = 0;
      replica.install_from(source, filter::page_bytes);
    } else {
      replica.advance_to(10);
      do {
        replica.write_slice(filter::page_bytes);
        replica.advance_to(replica.logged() + 1);
      } while (replica.checkpointer().running());
    }
    replica.advance_to(history.last());
  }

  Cut cut(const Machine& machine, std::uint64_t seed) const {
    const LogIndex promised = acknowledged;
    return {machine.files.image(seed), promised};
  }

  void expect_survival(const Machine& before, const Cut& cut) {
    Machine after{cut.image, before.folder.path()};
    PlainReplica replica{history, *after.storage};
    EXPECT_GE(replica.logged(), cut.acknowledged);
    if (replica.incomplete()) {
      EXPECT_EQ(cut.acknowledged, 0U);
      replica.install_from(source, limits::mib);
    }
    replica.advance_to(history.last());
    replica.checkpoint();
    EXPECT_EQ(essence(PlainReplica{history, *after.storage}.state()), essence(history.state()));
  }

  History history;
  MemoryDatabase source_log;
  MemoryDatabase source_pages;
  Storage source{source_log, source_pages};
  std::atomic<LogIndex> acknowledged = 0;
};

TEST_P(PowerCut, AtAnyStepLosesNothingThatWasAcknowledged) {
  std::vector<Cut> cuts;
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  prepare(replica);
  machine.files.before_each_step([&] {
    for (int way = 0; way < 2; ++way) cuts.push_back(cut(machine, cuts.size()));
  });
  tell(replica);
  machine.files.before_each_step({});
  cuts.push_back(cut(machine, 0));

  EXPECT_GT(cuts.size(), 40U);
  for (std::size_t number = 0; number < cuts.size() && !HasFailure(); ++number) {
    SCOPED_TRACE(fmt::format("cut {} of {}", number, cuts.size()));
    expect_survival(machine, cuts[number]);
  }
}

TEST_P(PowerCut, AfterAnySyncFailsLosesNothingThatWasAcknowledged) {
  int refusals = 0;
  for (std::uint64_t syncs = 0; !HasFailure(); ++syncs) {
    SCOPED_TRACE(fmt::format("after {} syncs", syncs));
    Machine machine;
    PlainReplica replica{history, *machine.storage};
    prepare(replica);
    machine.files.fail_sync_after(syncs);
    try {
      tell(replica);
    } catch (const DiskError& error) {
      EXPECT_EQ(error.kind, DiskError::Kind::io) << error.message;
      refusals += 1;
    }
    if (!machine.files.has_failed()) break;
    expect_survival(machine, cut(machine, 0));
  }
  EXPECT_GT(refusals, 5);
}

TEST_P(PowerCut, OnADiskThatFillsAtAnyStepLosesNothingAndWorkResumesWithSpace) {
  int waits = 0;
  int restarts = 0;
  for (std::uint64_t steps = 0; !HasFailure(); ++steps) {
    SCOPED_TRACE(fmt::format("after {} steps", steps));
    Machine machine;
    PlainReplica replica{history, *machine.storage};
    prepare(replica);
    int refusals = 0;
    replica.on_no_space = [&] {
      if (++refusals > 1000) throw DiskError{.message = "it stays full, though there is space"};
      if (refusals != 3) return std::this_thread::sleep_for(refusals > 3 ? 10ms : 0ms);
      expect_survival(machine, cut(machine, steps));
      machine.files.give_space_back();
      waits += 1;
    };
    machine.files.fill_after(steps);
    try {
      tell(replica);
    } catch (const DiskError& error) {
      ASSERT_TRUE(error.message.ends_with("so start again")) << error.message;
      restarts += 1;
    }
    if (!machine.files.has_failed()) break;
    expect_survival(machine, cut(machine, steps + 1));
  }
  EXPECT_GT(waits, 20);
  EXPECT_LE(restarts, waits / 2) << "a restart is to be the exception";
  RecordProperty("waits", waits);
  RecordProperty("restarts", restarts);
}

INSTANTIATE_TEST_SUITE_P(During, PowerCut,
                         testing::Values(Story::checkpoint, Story::eviction, Story::snapshot_install),
                         [](const auto& info) {
                           if (info.param == Story::eviction) return "Eviction";
                           return info.param == Story::checkpoint ? "ACheckpoint" : "ASnapshotInstall";
                         });

}  // namespace
}  // namespace bloomery::test
