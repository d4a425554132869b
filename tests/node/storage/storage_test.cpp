#include "node/storage/storage.hpp"

#include <gtest/gtest.h>

#include <random>

#include "common/base/limits.hpp"
#include "node/shard/payload.hpp"
#include "node/storage/encoding.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using limits::kib;
using limits::mib;

struct Machine {
  MemoryDatabase log;
  MemoryDatabase pages;
  std::optional<Storage> storage{std::in_place, log, pages};
  MemoryBudget budget{1024 * mib};

  void crash(std::mt19937_64& random) {
    storage.emplace(log, pages);
    log.crash(random());
    pages.crash(random());
  }

  RecoveredShard recover() { return storage->recover(0, shard_count, budget).value(); }

  void write_log(LogMeta meta, std::vector<EntryPtr> entries = {}) {
    const DiskJob job{.work = job::WriteLog{std::move(meta), std::move(entries)}};
    storage->write_log({&job, 1}).value();
  }

  template <class Outcome>
  Outcome run(decltype(DiskJob::work) work) {
    return std::get<Outcome>(storage->run({.work = std::move(work)}).value().value().outcome);
  }
};

std::string stored(const std::string& key) { return make_key(ShardId{0}) + key; }

std::vector<EntryPtr> passes(Epoch epoch, LogIndex first, LogIndex last) {
  std::vector<EntryPtr> entries;
  for (; first <= last; ++first)
    entries.push_back(std::make_shared<Entry>(Entry{.position = {epoch, first}}));
  return entries;
}

void live_through_crashes(std::uint64_t seed) {
  History history;
  history.append_random(seed, 200);
  std::mt19937_64 random{seed};
  auto machine = std::make_unique<Machine>();
  auto replica = std::make_unique<PlainReplica>(history, *machine->storage);
  const bool cold = seed % 2 == 0;
  const auto step = [&] {
    if (cold) replica->keep_cold();
    if (random() % 3 == 0) return replica->advance_to(replica->logged() + 1 + random() % 8);
    replica->write_slice(random() % 2 == 0 ? 1 : 40 * kib);
  };
  while (replica->logged() < history.last() && !testing::Test::HasFailure()) {
    step();
    if (random() % 25 == 0) {
      const LogIndex logged = replica->logged();
      machine->crash(random);
      replica = std::make_unique<PlainReplica>(history, *machine->storage);
      ASSERT_EQ(replica->logged(), logged);
    } else if (random() % 40 == 0) {
      auto next_machine = std::make_unique<Machine>();
      auto next = std::make_unique<PlainReplica>(history, *next_machine->storage);
      next->install_from(*machine->storage, 64 * kib, step);
      replica = std::move(next);
      machine = std::move(next_machine);
    }
  }
  replica->checkpoint();
  replica->advance_to(history.last());
  replica->fetch_all();
  EXPECT_EQ(essence(replica->state()), essence(history.state()));

  replica->checkpoint();
  machine->crash(random);
  EXPECT_EQ(essence(PlainReplica{history, *machine->storage}.state()), essence(history.state()));
  EXPECT_EQ(machine->log.values().size(), 1U) << "entries outlive their checkpoint";
  EXPECT_EQ(machine->run<outcome::SnapshotRead>(job::ReadSnapshot{1024 * mib}).records.size(),
            machine->pages.values().size())
      << "dead pages outlive a whole round";
}

TEST(Checkpoint, WithCrashesAndSnapshotsAtRandomGivesWhatApplyingStraightThroughGives) {
  for (std::uint64_t seed = 1; seed <= 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    live_through_crashes(seed);
  }
}

TEST(Checkpoint, WritesOnlyThePagesThatChanged) {
  History history;
  history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(100))});
  history.append(add_keys({1, 0}, 1, 3, history.new_ticket()));
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  replica.advance_to(2);
  EXPECT_NEAR(Checkpointer::pending_bytes(replica.state()), 3 * filter::page_bytes, 4 * kib);
  replica.checkpoint();
  const auto is_page = [](const auto& record) {
    return checkpoint::is_page_key(record.first.substr(sizeof(ShardId)));
  };
  EXPECT_EQ(std::ranges::count_if(machine.pages.values(), is_page), 3 + 1) << "with one of replies";
  EXPECT_LT(machine.pages.bytes(), 2 * kib) << "pages of one key each are stored whole";
  EXPECT_LT(Checkpointer::pending_bytes(replica.state()), kib);

  const MemoryDatabase::Values before = machine.pages.values();
  history.append(add_keys({1, 0}, 2, 1, history.new_ticket()));
  replica.advance_to(3);
  replica.checkpoint();
  const auto is_new_page = [&](const auto& record) {
    return is_page(record) && !before.contains(record.first);
  };
  EXPECT_EQ(std::ranges::count_if(machine.pages.values(), is_new_page), 1 + 1);
}

TEST(Checkpoint, APageComesBackTheSameHoweverFullItIs) {
  std::mt19937_64 random{1};
  std::string buffer;
  for (const std::size_t size : {std::size_t{8}, std::size_t{192}, std::size_t{1536}, filter::page_bytes}) {
    std::string page(size, '\0');
    for (std::size_t bits = 0; bits < 8 * size; bits += 1 + bits / 8) {
      const std::string stored = filter::pack_page(std::as_bytes(std::span{page}));
      ASSERT_EQ(filter::unpack_page(stored, size, buffer), page) << bits << " bits in " << size;
      EXPECT_LE(stored.size(), bits > 0 && bits < size / 16 ? 3 * bits : size);
      for (std::size_t more = 0; more < 1 + bits / 8; ++more) {
        char& byte = page[bits == 0 ? size - 1 : random() % size];
        byte = static_cast<char>(byte | 1 << random() % 8);
      }
    }
  }
}

TEST(Checkpoint, TheShortFormOfAPageIsPinnedAndABadOneIsRefused) {
  using namespace std::string_view_literals;
  std::vector<std::byte> page(1024);
  page[0] = std::byte{0x80};
  page[0x302] = std::byte{5};
  EXPECT_EQ(filter::pack_page(page), "\0\0\x80\2\3\5"sv);
  std::string buffer;
  for (const std::string_view bad : {""sv, "\1\0"sv, "\10\0\1"sv, "\0\0\1\1\0\1\2\0\1"sv}) {
    EXPECT_FALSE(filter::unpack_page(bad, 8, buffer)) << testing::PrintToString(bad);
  }
}

TEST(Checkpoint, KeepsAnyNumberOfRepliesInRecordsOfAboutAPage) {
  History history;
  history.append(command::Create{history.new_ticket(), describe(1, 1, {64, 10'000, 1})});
  for (std::uint64_t request = 0; request < 3000; ++request) {
    history.append(add_keys({1, 0}, request, 1, history.new_ticket(1min)));
  }
  for (FilterId id = 2; id < 400; ++id) {
    history.append(command::Create{history.new_ticket(1min), describe(id, 1, {1, 1, 1})});
  }
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  replica.advance_to(history.last());
  replica.checkpoint(1);
  for (const auto& [key, value] : machine.pages.values()) EXPECT_LT(value->size(), filter::page_bytes + kib);
  EXPECT_EQ(codec::encode(machine.recover().loaded->state.catalog_replies().replies()),
            codec::encode(history.state().catalog_replies().replies()));
  for (const LogIndex index : {2, 1500, 2500}) history.append(command_of(*history.entry(index)));
  replica.advance_to(history.last());
  EXPECT_EQ(replica.fetches(), 3U) << "the replies to adds are cold";

  history.append(command::NoOp{}, 2min);
  replica.advance_to(history.last());
  replica.checkpoint();
  EXPECT_FALSE(machine.pages.values().contains(stored(checkpoint::replies_key(0))));
  EXPECT_EQ(machine.recover().damage, "");
}

TEST(Checkpoint, WritesWaitForOnePartitionAndNotForTheWholeRound) {
  History history;
  for (FilterId id = 1; id <= 3; ++id) {
    history.append(command::Create{history.new_ticket(), describe(id, 1, layer_of_pages(4))});
    history.append(add_keys({id, 0}, id, 20'000, history.new_ticket()));
  }
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  replica.advance_to(history.last());
  std::string holds;
  do {
    replica.write_slice(3 * filter::page_bytes);
    holds += replica.checkpointer().holds_state() ? 'H' : '.';
  } while (replica.checkpointer().running());
  EXPECT_EQ(holds, "H.H.H..");
}

TEST(Checkpoint, APartitionThatVanishesMidRoundIsNotBroughtBackWithoutItsKeys) {
  History history;
  history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(1))});
  history.append(command::Create{history.new_ticket(), describe(2, 1, layer_of_pages(1))});
  history.append(add_keys({2, 0}, 1, 10, history.new_ticket()));
  history.append(CatalogWrite<request::Drop>{history.new_ticket(), {"f2"}});
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  replica.advance_to(3);
  replica.write_slice(1);
  replica.advance_to(4);
  replica.checkpoint();

  const RecoveredShard found = machine.recover();
  ASSERT_EQ(found.meta->commit, 3U);
  EXPECT_EQ(found.checkpoint.index, 3U);
  EXPECT_EQ(essence(found.loaded->state), essence(history.state()));
}

TEST(Log, AWriteReplacesAConflictingTailAndTrimsTheHead) {
  Machine machine;
  machine.write_log({.last = 9}, passes(1, 1, 9));
  machine.write_log({.commit = 2, .last = 6}, passes(3, 5, 6));
  const RecoveredShard found = machine.recover();
  EXPECT_EQ(found.epoch_starts, (std::vector<LogPosition>{{1, 1}, {3, 5}}));
  EXPECT_EQ(found.unapplied.size(), 4U);
  EXPECT_EQ(found.replayed_bytes, 2 * weight(Entry{}));

  machine.write_log({.base = {1, 3}, .last = 6});
  EXPECT_EQ(machine.log.values().size(), 1U + 2U);
  EXPECT_TRUE(machine.run<outcome::LogRead>(job::ReadLog{3, 6, mib}).entries.empty());
  EXPECT_EQ(machine.run<outcome::LogRead>(job::ReadLog{4, 99, mib}).entries.size(), 3U);
  EXPECT_EQ(machine.run<outcome::LogRead>(job::ReadLog{4, 6, 1}).entries.size(), 1U);
}

TEST(Log, WritesOfManyShardsShareOneSyncAndKeepApart) {
  Machine machine;
  std::vector<DiskJob> jobs;
  for (ShardId shard = 0; shard < 300; ++shard) {
    jobs.push_back({shard, 7, job::WriteLog{{.last = shard + 1}, passes(1, 1, shard + 1)}});
  }
  EXPECT_EQ(machine.storage->write_log(jobs).value().size(), 300U);
  EXPECT_EQ(machine.log.syncs(), 1U);
  EXPECT_EQ(machine.storage->recover(255, 300, machine.budget)->unapplied.size(), 256U);
  const RecoveredShard unused = machine.storage->recover(300, 301, machine.budget).value();
  EXPECT_TRUE(unused.loaded && !unused.meta);
}

// Filter 1 has two stored pages, and entries 4 to 6 are in the log.
class Damage : public testing::Test {
 protected:
  Damage() {
    history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(2))});
    history.append(command::Create{history.new_ticket(), describe(2, 1, layer_of_pages(1))});
    for (int batch = 0; batch < 4; ++batch) history.append(add_keys({1, 0}, batch, 50, history.new_ticket()));
    replica.advance_to(3);
    replica.checkpoint();
    for (const LogIndex last : {4, 5, 6}) replica.advance_to(last);
  }

  static std::string flipped(std::string value) {
    value[value.size() / 2] ^= 1;
    return value;
  }

  std::string found() {
    const RecoveredShard shard = machine.recover();
    EXPECT_EQ(shard.loaded.has_value(), shard.damage.empty());
    return shard.damage;
  }

  History history;
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  const std::string second_page = stored(checkpoint::page_key({1, 0}, {.id = {0, 1}}));
};

TEST_F(Damage, ToAnyOneRecordIsNoticed) {
  for (MemoryDatabase* database : {&machine.log, &machine.pages}) {
    for (const auto& [key, value] : database->values()) {
      database->damage(key, std::nullopt);
      EXPECT_NE(found(), "") << "lost " << testing::PrintToString(key);
      database->damage(key, flipped(*value));
      EXPECT_NE(found(), "") << "flipped " << testing::PrintToString(key);
      database->damage(key, *value);
      EXPECT_EQ(found(), "");
    }
  }
  EXPECT_EQ(machine.budget.used(), 0U);
}

TEST_F(Damage, ToAPageIsNamedExactlyAndNeverSent) {
  const std::string page =
      "the checkpoint of shard 0 is damaged: filter 0000000000000001, partition 0, layer 0, page 1";
  machine.pages.damage(second_page, flipped(*machine.pages.values().at(second_page)));
  EXPECT_EQ(found(), page + " fails its checksum");
  machine.pages.damage(second_page, std::nullopt);
  EXPECT_EQ(found(), page + " is missing");
  EXPECT_EQ(machine.run<outcome::Damaged>(job::ReadSnapshot{mib}).cause, page + " is missing");
}

TEST_F(Damage, APartitionThatWentBackToAnEarlierRoundIsNoticed) {
  const MemoryDatabase::Values earlier = machine.pages.values();
  replica.checkpoint();
  for (const auto& [key, value] : earlier) {
    if (key != stored(checkpoint::summary_key())) machine.pages.damage(key, *value);
  }
  EXPECT_EQ(found(), "the checkpoint of shard 0 is damaged: a partition's header is out of date");
}

TEST_F(Damage, ALogThatDoesNotMeetItsCheckpointIsNamed) {
  const std::string log = "the log of shard 0 is damaged: ";
  machine.log.damage(run_key(0, 5), std::nullopt);
  EXPECT_EQ(found(), log + "entry 5 is missing");
  EXPECT_EQ(machine.run<outcome::Damaged>(job::ReadLog{4, 6, mib}).cause, log + "entry 5 is missing");
  machine.write_log({.base = {1, 5}, .last = 6});
  EXPECT_EQ(found(), log + "it begins after entry 5, but the checkpoint ends at entry 3");
  machine.write_log({.base = {2, 3}, .last = 3});
  EXPECT_EQ(found(), log + "entry 3 belongs to another history");
  machine.write_log({.base = {1, 2}, .last = 2});
  EXPECT_EQ(found(), log + "it ends at entry 2, but the checkpoint needs entry 3");
  machine.log.damage(log_meta_key(0), std::nullopt);
  EXPECT_EQ(found(), log + "it is missing, though there is a checkpoint");
}

TEST_F(Damage, IsGoneWithEveryStaleKeyAfterARefill) {
  Machine peer;
  PlainReplica source{history, *peer.storage};
  source.advance_to(2);
  source.checkpoint();
  std::mt19937_64 random{1};
  machine.log.damage(run_key(0, 99), "stray");
  machine.pages.damage(stored("stray"), "stray");
  machine.crash(random);

  replica.install_from(*peer.storage, kib, [&] { EXPECT_FALSE(machine.recover().loaded); });
  EXPECT_EQ(machine.recover().loaded->state.digest(), history.digest(2));
  EXPECT_EQ(machine.log.values().size(), 1U);
  EXPECT_EQ(machine.pages.bytes(), peer.pages.bytes());
}

class Memory : public testing::Test {
 protected:
  Memory() { history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(64))}); }

  Result<RecoveredShard> recover_within(std::uint64_t bytes) {
    return machine.storage->recover(0, shard_count, budget.emplace(bytes));
  }

  History history;
  Machine machine;
  PlainReplica replica{history, *machine.storage};
  std::optional<MemoryBudget> budget;
};

TEST_F(Memory, AFilterThatDoesNotFitIsReplayedAndThenStaysCold) {
  replica.advance_to(1);
  replica.advance_to(1);
  EXPECT_EQ(recover_within(mib).value().loaded->state.digest(), history.digest(1)) << "from the log";
  replica.checkpoint();
  const RecoveredShard found = recover_within(mib).value();
  EXPECT_EQ(found.loaded->state.digest(), history.digest(1)) << "from the checkpoint";
  EXPECT_LT(budget->used(), mib);
}

TEST_F(Memory, AStartLeavesLargeFiltersColdAndTheirDamageIsMetWhenTheyAreFetched) {
  history.append(add_keys({1, 0}, 1, 10'000, history.new_ticket()));
  replica.advance_to(2);
  replica.checkpoint();
  machine.pages.damage(stored(checkpoint::page_key({1, 0}, {.id = {0, 63}})), std::nullopt);

  const RecoveredShard found = recover_within(4 * mib).value();
  ASSERT_EQ(found.damage, "");
  EXPECT_FALSE(found.loaded->state.knows(FilterId{1}));
  EXPECT_LT(budget->used(), 4 * kib);
  EXPECT_EQ(found.loaded->state.digest(), history.digest(2));

  const auto sized = machine.run<outcome::ColdFetched>(job::FetchCold{{FilterId{1}}, mib});
  EXPECT_EQ(std::get<LargeFilter>(sized.fetched->found.at(0)).bytes, 2 * mib + Partition::overhead_bytes);
  EXPECT_EQ(machine.run<outcome::Damaged>(job::FetchCold{{FilterId{1}}, 4 * mib}).cause,
            "the checkpoint of shard 0 is damaged: filter 0000000000000001, partition 0, layer 0, page 63 is "
            "missing");
}

TEST_F(Memory, AFilterDroppedAfterTheCheckpointNeedsNone) {
  history.append(add_keys({1, 0}, 1, 10, history.new_ticket()));
  replica.advance_to(2);
  replica.checkpoint();
  history.append(add_keys({1, 0}, 2, 10, history.new_ticket()));
  history.append(CatalogWrite<request::Drop>{history.new_ticket(), {"f1"}});
  replica.advance_to(4);
  replica.advance_to(4);
  const Result<RecoveredShard> found = recover_within(mib);
  ASSERT_TRUE(found.has_value());
  EXPECT_EQ(essence(found->loaded->state), essence(history.state()));
  EXPECT_EQ(found->loaded->state.partitions().changes().removed.size(), 1U);
}

}  // namespace
}  // namespace bloomery::test
