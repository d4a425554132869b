#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cerrno>
#include <fstream>
#include <random>
#include <set>
#include <system_error>

#include "common/base/limits.hpp"
#include "common/filter/kinds/hash_table/frames.hpp"
#include "node/shard/payload.hpp"
#include "node/state_machine/filter_machine.hpp"
#include "node/storage/encoding.hpp"
#include "node/storage/rocksdb/rocks_database.hpp"
#include "node/storage/scrub/scrubber.hpp"
#include "tests/node/storage/heap_lender.hpp"
#include "tests/node/storage/memory_database.hpp"
#include "tests/node/storage/plain_replica.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery::test {
namespace {

using namespace node;
using limits::kib;
using limits::mib;

// As RocksDB, it fails at a record that it cannot read, and does not give its key.
class UnreadableDatabase : public MemoryDatabase {
 public:
  std::unique_ptr<Snapshot> uncached_snapshot() override { return std::make_unique<Failing>(*this); }

  std::set<std::string, std::less<>> unreadable;
  DiskError error{DiskError::Kind::corruption, "checksum mismatch"};

 private:
  struct Failing : Snapshot {
    explicit Failing(UnreadableDatabase& of) : database(of), sound(of.snapshot()) {}

    Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                           std::string& skip_to) override {
      bool failed = false;
      const auto unless_bad = [&](std::string_view key, std::string_view value) {
        failed = database.unreadable.contains(key);
        return !failed && visit(key, value);
      };
      const Stored<void> read = sound->skip_scan(first, end, unless_bad, skip_to);
      return failed ? Stored<void>{tl::unexpected{database.error}} : read;
    }

    UnreadableDatabase& database;
    std::unique_ptr<Snapshot> sound;
  };
};

class Scrub : public testing::Test, public Clock {
 protected:
  [[nodiscard]] Instant now() const override { return time; }

  void store_filters(FilterId filters, std::uint64_t pages_each) {
    for (FilterId id = 1; id <= filters; ++id) {
      history.append(command::Create{history.new_ticket(), describe(id, 1, layer_of_pages(pages_each))});
      history.append(
          add_keys({id, 0}, id, static_cast<std::uint32_t>(3000 * pages_each), history.new_ticket()));
    }
    PlainReplica replica{history, storage};
    replica.advance_to(history.last());
    replica.checkpoint();
  }

  void spoil(const std::string& key) {
    std::string value = pages.snapshot()->get(key).value().value();
    value[value.size() / 2] ^= 1;
    pages.damage(key, value);
  }

  std::vector<StoredDamage> scrub_shard(std::size_t slice_bytes) {
    std::vector<StoredDamage> found;
    for (std::optional<std::string> next = ""; next;) {
      ScrubbedSlice slice = scrub_slice(pages, 0, *next, slice_bytes);
      if (slice.damage) found.push_back(*slice.damage);
      next = slice.next;
    }
    return found;
  }

  Scrubber::Parts parts() {
    return {pages,
            *this,
            shard_count,
            1h,
            32 * kib,
            {[this] { return bookmark; }, [this](std::string_view bytes) { bookmark = bytes; }},
            [this](ShardId /*shard*/, const std::string& /*key*/, std::function<void()> given) {
              ++suspicions;
              acknowledge = std::move(given);
            }};
  }

  void run_for(Scrubber& scrubber, Duration span) {
    for (const Instant end = time + span; time < end;) time += scrubber.step();
  }

  History history;
  MemoryDatabase log;
  UnreadableDatabase pages;
  Storage storage{log, pages};
  Instant time{1000h};
  std::string bookmark;
  int suspicions = 0;
  std::function<void()> acknowledge;
};

TEST_F(Scrub, FindsAFlippedBitInEveryRecordWhereverItsSlicesEnd) {
  store_filters(2, 3);
  ASSERT_THAT(scrub_shard(1), testing::IsEmpty());
  const MemoryDatabase::Values records = pages.values();
  ASSERT_GE(records.size(), 11);
  for (const auto& [key, value] : records) {
    spoil(key);
    for (const std::size_t slice_bytes : {std::size_t{1}, 40 * kib, mib}) {
      const std::vector<StoredDamage> found = scrub_shard(slice_bytes);
      ASSERT_EQ(found.size(), 1);
      EXPECT_EQ(found[0].partition, checkpoint::partition_of_key(key.substr(sizeof(ShardId))));
      EXPECT_TRUE(scrub_slice(pages, 0, found[0].from, 1).damage);
    }
    if (checkpoint::is_page_key(key.substr(sizeof(ShardId)))) {
      pages.damage(key, std::nullopt);
      EXPECT_THAT(scrub_shard(1).at(0).cause, testing::HasSubstr("is missing"));
    }
    pages.damage(key, *value);
  }
}

TEST_F(Scrub, GoesOnPastEveryRecordThatCannotBeReadAndNamesItsPartition) {
  store_filters(2, 3);
  const std::string summary = make_key(ShardId{0}) + checkpoint::summary_key();
  spoil(summary);
  for (const bool lasting : {false, true}) {
    pages.error.lasting = lasting;
    for (const auto& [key, value] : pages.values()) {
      if (key == summary) continue;
      pages.unreadable = {key};
      for (const std::size_t slice_bytes : {std::size_t{1}, mib}) {
        const std::vector<StoredDamage> found = scrub_shard(slice_bytes);
        ASSERT_GE(found.size(), 2);
        EXPECT_LE(found.size(), lasting ? 3 : 2);
        EXPECT_EQ(found[0].partition,
                  lasting ? std::nullopt : checkpoint::partition_of_key(key.substr(sizeof(ShardId))));
        EXPECT_THAT(found.back().cause, testing::HasSubstr("its summary is corrupt"));
      }
    }
  }
}

TEST_F(Scrub, NamesTheHeadersThatRocksDbCannotRead) {
  store_filters(2, 64);
  const TempDir folder;
  RocksOptions options;
  options.create = true;
  const std::unique_ptr<RocksDatabase> rocks = RocksDatabase::open(folder.path(), options).value();
  const MemoryDatabase::Values records = pages.values();
  Batch batch;
  for (const auto& [key, value] : records) batch.put(key, *value);
  ASSERT_TRUE(rocks->write(batch) && rocks->sync());
  for (const auto& entry : std::filesystem::directory_iterator{folder.path()}) {
    if (entry.path().extension() != ".blob") continue;
    std::fstream file{entry.path(), std::ios::in | std::ios::out | std::ios::binary};
    std::string bytes(entry.file_size(), '\0');
    file.read(bytes.data(), std::ssize(bytes));
    for (const FilterId id : {FilterId{1}, FilterId{2}}) {
      const std::size_t at = bytes.find(*records.at(make_key(ShardId{0}) + checkpoint::header_key({id, 0})));
      if (at != bytes.npos) file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(~bytes[at]));
    }
  }
  std::optional<std::string> next = "";
  for (const FilterId id : {FilterId{1}, FilterId{2}}) {
    const ScrubbedSlice slice = scrub_slice(*rocks, 0, next.value(), SIZE_MAX);
    ASSERT_TRUE(slice.damage);
    EXPECT_EQ(slice.damage->partition, (PartitionId{id, 0}));
    next = slice.next;
  }
  EXPECT_FALSE(scrub_slice(*rocks, 0, next.value(), SIZE_MAX).damage);
}

TEST_F(Scrub, RepeatsAReadThatFailedThroughNoFaultOfTheDisk) {
  store_filters(1, 2);
  pages.unreadable = {make_key(ShardId{0}) + checkpoint::page_key({1, 0}, {{0, 1}})};
  Scrubber scrubber{parts()};
  for (const int code : {EMFILE, ENFILE, ENOMEM}) {
    pages.error = {DiskError::Kind::io, "000007.sst: " + std::generic_category().message(code), true};
    run_for(scrubber, 1min);
    EXPECT_EQ(suspicions, 0);
    EXPECT_TRUE(scrubber.progress().under_way);
  }
  pages.error.message = "000007.sst: " + std::generic_category().message(EIO);
  run_for(scrubber, 1min);
  EXPECT_GT(suspicions, 0);
}

TEST_F(Scrub, RemembersDamageWhoseRepairEndsTheProcess) {
  store_filters(1, 2);
  pages.unreadable = {make_key(ShardId{0}) + checkpoint::summary_key()};
  pages.error.lasting = true;
  Scrubber first{parts()};
  while (suspicions == 0) time += first.step();
  pages.unreadable.clear();
  Scrubber second{parts()};
  run_for(second, 1min);
  ASSERT_FALSE(second.progress().under_way);
  EXPECT_GT(second.progress().lasting_damage_at, UnixTime{});
}

TEST_F(Scrub, OnlyTheDamagedPagesAreWrittenAnew) {
  store_filters(1, 8);
  MemoryBudget budget{1024 * mib};
  LoadedShard shard = *storage.recover(0, shard_count, budget).value().loaded;
  if (!shard.state.knows(FilterId{1}))
    shard.admit(fetch(pages, 0, {{FilterId{1}}, budget.limit(), budget.reply_index().get()}).value());
  for (const std::uint32_t page : {2U, 3U})
    spoil(make_key(ShardId{0}) + checkpoint::page_key({1, 0}, {{0, page}}));
  const std::vector<StoredDamage> found = scrub_shard(mib);
  ASSERT_EQ(found.size(), 2);
  for (const StoredDamage& damage : found) ASSERT_TRUE(shard.rewrite(damage));

  shard.checkpointer.start(shard.state);
  const job::WritePages writes = shard.checkpointer.next_slice(shard.state, SIZE_MAX);
  const auto is_large = [](const Record& record) { return record.value.size() > filter::page_bytes / 4; };
  EXPECT_EQ(std::ranges::count_if(writes.records, is_large), 2);
  ASSERT_TRUE(storage.run({.work = writes}));
  EXPECT_THAT(scrub_shard(mib), testing::IsEmpty());
}

TEST_F(Scrub, ADigestLeavesEachTurnsLongWorkToOtherShards) {
  store_filters(3, 1);
  MemoryBudget budget{1024 * mib};
  Outbox out;
  ThreadContext context{{.time = TickClock{*this}, .output = out}, budget, {.slice_bytes = 1}, out};
  RecoveredShard recovered = storage.recover(0, shard_count, budget).value();
  FilterMachine machine{context, 0, std::move(recovered.loaded), recovered.checkpoint};
  const Entry digest{{1, history.last() + 1}, machine.state().time(), {}, payload_of(request::Digest{})};
  ASSERT_EQ(static_cast<StateMachine&>(machine).apply(digest), StateMachine::Applied::not_yet);
  EXPECT_TRUE(context.digesting);
  EXPECT_FALSE(out.unfinished);
}

TEST_F(Scrub, SuspectsNothingWhileCheckpointsAreWrittenBetweenItsSlices) {
  history.append_random(5, 300);
  PlainReplica replica{history, storage};
  std::mt19937_64 random{5};
  std::string next;
  int passes = 0;
  while (replica.logged() < history.last()) {
    random() % 4 == 0 ? replica.advance_to(replica.logged() + 1 + random() % 4) : replica.write_slice(1);
    const ScrubbedSlice slice = scrub_slice(pages, 0, next, 1);
    ASSERT_FALSE(slice.damage) << slice.damage->cause;
    next = slice.next.value_or("");
    passes += next.empty() ? 1 : 0;
  }
  EXPECT_GT(passes, 2);
}

TEST_F(Scrub, KeepsItsPaceAndItsPeriod) {
  store_filters(4, 16);
  Scrubber scrubber{parts()};
  run_for(scrubber, 20ms);
  EXPECT_LT(scrubber.bytes_read(), 256 * kib);
  run_for(scrubber, 58min);
  const std::uint64_t of_one_pass = scrubber.bytes_read();
  EXPECT_GT(of_one_pass, pages.bytes() * 9 / 10);
  EXPECT_LT(of_one_pass, pages.bytes() * 11 / 10);
  run_for(scrubber, 5min);
  EXPECT_EQ(scrubber.bytes_read(), 2 * of_one_pass);
  EXPECT_EQ(suspicions, 0);
}

TEST_F(Scrub, GetsRoundAlthoughItIsRestartedAfterEverySlice) {
  store_filters(2, 8);
  int runs = 0;
  for (UnixTime finished_at; finished_at == UnixTime{}; ++runs) {
    ASSERT_LT(runs, 100);
    Scrubber scrubber{parts()};
    time += 1s;
    static_cast<void>(scrubber.step());
    finished_at = scrubber.progress().finished_at;
  }
  EXPECT_GT(runs, 3);

  Scrubber rested{parts()};
  run_for(rested, 30min);
  EXPECT_EQ(rested.bytes_read(), 0);

  bookmark.back() ^= 1;
  Scrubber forgetful{parts()};
  run_for(forgetful, 1s);
  EXPECT_GT(forgetful.bytes_read(), 0);
}

TEST_F(Scrub, WaitsAtDamageUntilItsShardHasHeardOfIt) {
  store_filters(1, 2);
  spoil(make_key(ShardId{0}) + checkpoint::page_key({1, 0}, {{0, 1}}));
  Scrubber scrubber{parts()};
  run_for(scrubber, 10s);
  EXPECT_GT(suspicions, 1);
  EXPECT_TRUE(scrubber.progress().under_way);
  acknowledge();
  run_for(scrubber, 10s);
  EXPECT_FALSE(scrubber.progress().under_way);
}

TEST_F(Scrub, ADigestInStepsIsTheSameWhateverComesIntoMemoryOrLeavesMeanwhile) {
  for (FilterId id = 1; id <= 6; ++id) {
    history.append(command::Create{history.new_ticket(), describe(id, 1, layer_of_pages(1))});
    history.append(request::MakePartitions{describe(10 + id, 6, layer_of_pages(1)), 1, {1, id}});
    history.append(add_keys({10 + id, 2}, id, 10, history.new_ticket()));
  }
  store_filters(0, 0);
  std::mt19937_64 random{1};
  for (int trial = 0; trial < 30; ++trial) {
    MemoryBudget budget{1024 * mib};
    LoadedShard shard = *storage.recover(0, shard_count, budget).value().loaded;
    ASSERT_EQ(shard.state.partitions().resident().size(), 24);
    while (!shard.state.prepare_digest(1)) {
      for (int moves = 0; moves < 4; ++moves) {
        const FilterId id = 11 + random() % 6;
        if (shard.state.knows(id)) {
          shard.evict(id);
        } else {
          shard.admit(fetch(pages, 0, {{id}, budget.limit(), budget.reply_index().get()}).value());
        }
      }
    }
    shard.state.apply({{1, history.last() + 1}, shard.state.time(), {}, payload_of(request::Digest{})});
    EXPECT_EQ(shard.state.last_digest().digest, history.digest(history.last()));
  }
}

TEST_F(Scrub, AReplicaWhosePartitionsAreAheadOfItsLogTakesNoDigest) {
  history.append(command::Create{history.new_ticket(), describe(1, 1, layer_of_pages(1))});
  history.append(command::Create{history.new_ticket(), describe(2, 1, layer_of_pages(1))});
  history.append(request::Digest{});
  history.append(add_keys({2, 0}, 1, 10, history.new_ticket()));
  PlainReplica replica{history, storage};
  replica.advance_to(2);
  replica.write_slice(1);
  replica.advance_to(4);
  replica.checkpoint();
  ASSERT_EQ(replica.state().last_digest().index, 3);
  EXPECT_EQ(PlainReplica(history, storage).state().last_digest().index, 0);

  MemoryDatabase other_log;
  MemoryDatabase other_pages;
  Storage other{other_log, other_pages};
  PlainReplica refilled{history, other};
  refilled.install_from(storage, mib);
  EXPECT_EQ(refilled.state().last_digest().index, 0);
}

TEST(RecomputedDigest, NoticesAFlippedBitInTheMemoryOfATable) {
  struct Spy final : filter::PagedMemory::Lender {
    std::byte* lend(std::size_t bytes) override { return latest = heap.lend(bytes); }
    void take_back(std::byte* start) override { heap.take_back(start); }
    void will_touch(std::byte* /*start*/, std::size_t /*places*/) override {}

    HeapLender heap;
    std::byte* latest = nullptr;
  } spy;
  const filter::PagedMemory::Borrowing borrowing{&spy};
  for (const filter::KindId kind : {filter::KindId::set, filter::KindId::counted_hashes}) {
    const filter::Goal goal{.capacity = 50'000, .error_rate = 0.001, .partitions = 1, .kind_id = kind};
    filter::AnyState table = filter::AnyState::start(filter::plan(goal).value().first_layer);
    std::vector<filter::KeyHash> hashes(30'000);
    std::ranges::generate(hashes, std::mt19937_64{1});
    for (const filter::LayerGeometry& layer : table->growth(goal, hashes.size(), UINT64_MAX).layers)
      table->grow({layer});
    std::vector<filter::Answer> answers(hashes.size());
    ASSERT_EQ(table->add(hashes, answers), 0);
    const std::uint64_t sound = table->digest();
    EXPECT_EQ(table->recomputed_digest(), sound);

    // In the first slot of the first leaf.
    spy.latest[filter::table::Frame::bits / 8 - 2] ^= std::byte{1};
    EXPECT_EQ(table->digest(), sound);
    EXPECT_NE(table->recomputed_digest(), sound);
  }
}

}  // namespace
}  // namespace bloomery::test
