#include "node/storage/rocksdb/rocks_database.hpp"

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/listener.h>
#include <rocksdb/table.h>
#include <rocksdb/table_properties.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "node/storage/rocksdb/direct_reads.hpp"
#include "node/storage/rocksdb/rocks_status.hpp"

namespace bloomery::node {
namespace {

using limits::kib;
using limits::mib;
using rocksdb::Status;

constexpr Duration tidy_period = 500ms;

// Has a file that erases a range compacted at once, down to the level where the range's data lies.
class RangeErasures : public rocksdb::TablePropertiesCollector {
 public:
  class Factory : public rocksdb::TablePropertiesCollectorFactory {
   public:
    TablePropertiesCollector* CreateTablePropertiesCollector(Context /*context*/) override {
      return new RangeErasures;
    }
    [[nodiscard]] const char* Name() const override { return "RangeErasures"; }
  };

  Status AddUserKey(const rocksdb::Slice& /*key*/, const rocksdb::Slice& /*value*/, rocksdb::EntryType type,
                    rocksdb::SequenceNumber /*sequence*/, std::uint64_t /*file_size*/) override {
    seen_ = seen_ || type == rocksdb::kEntryRangeDeletion;
    return Status::OK();
  }
  Status Finish(rocksdb::UserCollectedProperties* /*properties*/) override { return Status::OK(); }
  [[nodiscard]] rocksdb::UserCollectedProperties GetReadableProperties() const override { return {}; }
  [[nodiscard]] const char* Name() const override { return "RangeErasures"; }
  [[nodiscard]] bool NeedCompact() const override { return seen_; }

 private:
  bool seen_ = false;
};

class Errors : public rocksdb::EventListener {
 public:
  explicit Errors(std::function<void()> on_corruption) : on_corruption_(std::move(on_corruption)) {}

  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, Status* error) override {
    // It changes nothing, and is tried again. As an error, it would make RocksDB forget a flush that is about
    // to begin, for which Resume() then waits in vain.
    if (reason == rocksdb::BackgroundErrorReason::kCompaction && error->IsNoSpace()) *error = Status::OK();
    if (error->IsNoSpace()) {
      out_of_space = true;
      // Resume() leaves a milder error in place.
      if (error->severity() < Status::kHardError) *error = Status{*error, Status::kHardError};
    }
    // Tidying reads values that no one may ever ask for, and its failure changes nothing.
    if (reason == rocksdb::BackgroundErrorReason::kCompaction && tidying &&
        (error->IsCorruption() || error->IsPathNotFound())) {
      *error = Status::OK();
    }
    if (error->IsCorruption() && on_corruption_) on_corruption_();
  }

  // RocksDB's own recovery looks for space only every five seconds, and refuses Resume() meanwhile.
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, Status /*error*/,
                            bool* automatic) override {
    *automatic = false;
  }

  std::atomic<bool> out_of_space = false;
  std::atomic<bool> tidying = false;

 private:
  std::function<void()> on_corruption_;
};

// RocksDB aborts when its LOG file meets a full disk. The errors that it would note there reach us as
// statuses.
class SilentLogger : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::HEADER_LEVEL) {}

  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

Status write_and_delete(rocksdb::Env& env, const std::string& folder) {
  const std::string path = folder + "/SPACE";
  const Status written = rocksdb::WriteStringToFile(&env, std::string(64 * kib, ' '), path, true);
  return written.ok() ? env.DeleteFile(path) : written;
}

rocksdb::Options tune(const RocksOptions& wanted, rocksdb::Env& env) {
  rocksdb::Options options;
  options.env = &env;
  options.create_if_missing = wanted.create;
  options.avoid_flush_during_shutdown = true;
  options.compression = rocksdb::kNoCompression;
  options.allow_concurrent_memtable_write = false;

  options.write_buffer_size = wanted.memtable_bytes;
  rocksdb::BlockBasedTableOptions tables;
  tables.block_cache = rocksdb::NewLRUCache(256 * kib, 0);
  tables.block_size = 4 * kib;  // a cold read takes one from each level
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));

  // Pages and batches of keys are written once, to a blob file. Compaction moves only their keys, so it can
  // follow every flush, and it deletes each blob file that holds nothing live.
  options.enable_blob_files = true;
  options.min_blob_size = 512;
  options.blob_file_size = 4 * wanted.memtable_bytes;
  options.level0_file_num_compaction_trigger = 1;
  options.max_bytes_for_level_base = std::max(mib, wanted.memtable_bytes / 2);
  options.target_file_size_base = options.max_bytes_for_level_base / 2;
  options.target_file_size_multiplier = 2;  // so that the files of a million filters can all stay open
  options.table_properties_collector_factories = {std::make_shared<RangeErasures::Factory>()};
  // Two flush threads, so that the log's flush never waits for that of the pages.
  options.env->IncBackgroundThreadsIfNeeded(2, rocksdb::Env::HIGH);
  // Never two in one database: if the first finds no space, Resume() deletes the second's file, then uses it.
  options.max_background_flushes = 1;
  options.max_background_compactions = 1;
  options.max_open_files = 128;
  options.table_cache_numshardbits = 0;

  options.info_log = std::make_shared<SilentLogger>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  options.max_manifest_file_size = wanted.names_in_keys ? 0 : mib;  // it names the ends of each table
  options.manifest_preallocation_size = 64 * kib;
  return options;
}

class RocksSnapshot : public Snapshot {
 public:
  RocksSnapshot(rocksdb::DB& db, bool cached) : db_(&db), snapshot_(db.GetSnapshot()), cached_(cached) {}
  ~RocksSnapshot() override { db_->ReleaseSnapshot(snapshot_); }
  RocksSnapshot(const RocksSnapshot&) = delete;
  RocksSnapshot& operator=(const RocksSnapshot&) = delete;

  // An iterator pins memtables, so none is kept between scans.
  Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                         std::string& skip_to) override {
    const rocksdb::Slice bound{end};
    rocksdb::ReadOptions options;
    options.snapshot = snapshot_;
    options.iterate_upper_bound = &bound;
    options.fill_cache = cached_;
    const DirectReads direct{!cached_};
    const std::unique_ptr<rocksdb::Iterator> next{db_->NewIterator(options)};
    next->Seek(first);
    while (next->Valid() && visit(next->key().ToStringView(), next->value().ToStringView())) {
      next->key().ToStringView() < skip_to ? next->Seek(skip_to) : next->Next();
    }
    return check(next->status());
  }

 private:
  rocksdb::DB* db_;
  const rocksdb::Snapshot* snapshot_;
  bool cached_;
};

class Rocks : public RocksDatabase {
 public:
  Rocks(std::shared_ptr<rocksdb::Env> env, std::unique_ptr<rocksdb::DB> db, RocksOptions options,
        std::shared_ptr<Errors> errors)
      : env_(std::move(env)), db_(std::move(db)), options_(std::move(options)), errors_(std::move(errors)) {
    if (!options_.read_only)
      janitor_ = std::jthread{[this](const std::stop_token& stop) { tidy_until(stop); }};
  }

  ~Rocks() override { closing_ = true; }

  Stored<void> write(const Batch& batch) override {
    std::size_t bytes = 0;
    for (const Batch::Change& change : batch.changes())
      bytes += 32 + change.key.size() + change.operand.size();
    rocksdb::WriteBatch changes{bytes};
    bool erases_range = false;
    for (const auto& [kind, key, operand] : batch.changes()) {
      erases_range = erases_range || kind == Batch::Kind::erase_range;
      const Status added = kind == Batch::Kind::put     ? changes.Put(key, operand)
                           : kind == Batch::Kind::erase ? changes.Delete(key)
                                                        : changes.DeleteRange(key, operand);
      if (!added.ok()) return check(added);
    }
    // RocksDB 7.8 aborts if the disk fails a compaction in which ranges were erased and no key is left.
    if (erases_range && batch.changes().back().kind != Batch::Kind::put) {
      if (const Status added = changes.Put("", ""); !added.ok()) return check(added);
    }
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    if (Stored<void> ready = resume(); !ready) return ready;
    const Status written = db_->Write(options, &changes);
    purge_due_ = true;
    if (written.ok() && erases_range) erased_range_ = true;
    return check(written);
  }

  // Once the disk has been full, Flush() can report success for work that is not done.
  Stored<void> sync() override {
    for (int polls = 0; polls < 1000; ++polls, std::this_thread::sleep_for(1ms)) {
      if (Stored<void> asked = ask_for_flush(); !asked) return asked;
      if (number(rocksdb::DB::Properties::kNumEntriesActiveMemTable) == 0 &&
          number(rocksdb::DB::Properties::kNumImmutableMemTable) == 0) {
        return {};
      }
    }
    return check(Status::NoSpace("a flush has not finished"));
  }

  std::uint64_t changes() const override { return db_->GetLatestSequenceNumber(); }

  Stored<void> verify() override { return check(db_->VerifyChecksum()); }

  std::unique_ptr<Snapshot> snapshot() override { return std::make_unique<RocksSnapshot>(*db_, true); }

  // No option keeps a read from the cache of blocks, which is small and soon filled again.
  std::unique_ptr<Snapshot> uncached_snapshot() override {
    db_->GetOptions()
        .table_factory->GetOptions<rocksdb::BlockBasedTableOptions>()
        ->block_cache->EraseUnRefEntries();
    return std::make_unique<RocksSnapshot>(*db_, false);
  }

 private:
  Stored<void> ask_for_flush() {
    rocksdb::FlushOptions options;
    options.allow_write_stall = true;
    return resume().and_then([&] { return check(db_->Flush(options)); });
  }

  std::uint64_t number(const std::string& property) {
    std::uint64_t value = 0;
    const bool known = db_->GetIntProperty(property, &value);
    INVARIANT(known);
    return value;
  }

  Stored<void> resume() {
    const std::scoped_lock lock{resume_mutex_};
    if (!stuck_ && errors_->out_of_space.exchange(false)) {
      // Resume() makes a new write-ahead file, and if that fails, the database takes no write until it is
      // reopened.
      Status status = write_and_delete(*env_, db_->GetName());
      if (status.ok()) status = watched_resume();
      if (!status.ok()) errors_->out_of_space = true;
      stuck_ = stuck_ || (status.IsNoSpace() && status.severity() > Status::kHardError);
      if (!stuck_) return check(status);
    }
    if (!stuck_) return {};
    return tl::unexpected{
        DiskError{DiskError::Kind::io,
                  "RocksDB cannot carry on after the disk was full; there is space now, so start again"}};
  }

  // Resume() can wait for ever for a flush that it never schedules.
  Status watched_resume() {
    constexpr Duration poll = 10ms;
    std::future<Status> resumed = std::async(std::launch::async, [this] { return db_->Resume(); });
    for (Duration idle{}; resumed.wait_for(poll) != std::future_status::ready;) {
      const bool works = number(rocksdb::DB::Properties::kNumRunningFlushes) > 0 ||
                         number(rocksdb::DB::Properties::kNumRunningCompactions) > 0;
      idle = works ? Duration{} : idle + poll;
      if (idle >= 2s && !std::exchange(stuck_, true)) rocksdb::CancelAllBackgroundWork(db_.get());
    }
    return resumed.get();
  }

  // Its errors are left to the next write, which meets them too.
  void tidy_until(const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock{mutex};
    while (!never.wait_for(lock, stop, tidy_period, [&stop] { return stop.stop_requested(); })) {
      if (!resume()) continue;
      // An erasure frees nothing until it is flushed, and on a full disk no more writes come to cause that.
      if (erased_range_.exchange(false) && !ask_for_flush()) erased_range_ = true;
      rocksdb::ColumnFamilyMetaData files;
      db_->GetColumnFamilyMetaData(&files);
      if (!purge(files)) collect_garbage(files);
    }
  }

  // Writes all that is live anew, so that nothing of a dropped filter stays. False if it is not the time.
  bool purge(const rocksdb::ColumnFamilyMetaData& files) {
    const std::uint64_t bytes = files.size + files.blob_file_size;
    const Instant now = boot_clock().now();
    const auto periods = static_cast<std::int64_t>(1 + 10 * bytes / (1024 * mib));
    if (!purge_due_ || now < purged_at_ + periods * options_.purge_period) return false;
    purged_at_ = now;
    std::error_code unknown;
    if (std::filesystem::space(db_->GetName(), unknown).available < 2 * bytes + options_.memtable_bytes)
      return false;
    purge_due_ = false;
    // A manifest is replaced at each change, but still begins with the tables from before that change.
    rocksdb::WriteOptions unlogged;
    unlogged.disableWAL = true;
    const bool purged = compact(rocksdb::BottommostLevelCompaction::kForce, 1.0) &&
                        (!options_.names_in_keys || (db_->Put(unlogged, "", "").ok() && ask_for_flush()));
    if (!purged) purge_due_ = true;
    return true;
  }

  // One live value keeps a whole blob file. Once a third is garbage, the oldest files' live values move.
  void collect_garbage(const rocksdb::ColumnFamilyMetaData& files) {
    std::uint64_t total = 0;
    std::uint64_t garbage = 0;
    for (const rocksdb::BlobMetaData& file : files.blob_files) {
      total += file.total_blob_bytes;
      garbage += file.garbage_blob_bytes;
    }
    if (garbage <= std::max(total / 3, 2 * options_.memtable_bytes) ||
        boot_clock().now() < collect_not_before_)
      return;
    compact(rocksdb::BottommostLevelCompaction::kForceOptimized,
            std::clamp(1.5 / static_cast<double>(files.blob_files.size()), 0.25, 1.0));
  }

  // Moves the live values of this share of the blob files, the oldest first.
  bool compact(rocksdb::BottommostLevelCompaction bottom, double share) {
    rocksdb::CompactRangeOptions options;
    options.exclusive_manual_compaction = false;
    options.allow_write_stall = true;
    options.bottommost_level_compaction = bottom;
    options.blob_garbage_collection_policy = rocksdb::BlobGarbageCollectionPolicy::kForce;
    options.blob_garbage_collection_age_cutoff = share;
    options.canceled = &closing_;
    errors_->tidying = true;
    const Status done = db_->CompactRange(options, nullptr, nullptr);
    errors_->tidying = false;
    if (done.IsCorruption()) collect_not_before_ = boot_clock().now() + options_.purge_period;
    return done.ok();
  }

  std::shared_ptr<rocksdb::Env> env_;
  std::unique_ptr<rocksdb::DB> db_;
  RocksOptions options_;
  std::shared_ptr<Errors> errors_;
  std::mutex resume_mutex_;
  bool stuck_ = false;
  std::atomic<bool> erased_range_ = false;
  std::atomic<bool> purge_due_ = true;
  Instant purged_at_ = boot_clock().now();  // these two are the janitor's own
  Instant collect_not_before_;
  std::atomic<bool> closing_ = false;
  std::jthread janitor_;
};

}  // namespace

Stored<std::unique_ptr<RocksDatabase>> RocksDatabase::open(const std::filesystem::path& path,
                                                           RocksOptions options) {
  std::shared_ptr<rocksdb::Env> env =
      with_quota_as_space(options.env != nullptr ? *options.env : *rocksdb::Env::Default());
  rocksdb::Options tuned = tune(options, *env);
  if (!options.create && tuned.env->FileExists(path / "CURRENT").IsNotFound()) {
    return corruption((path / "CURRENT").string() + " is missing");
  }
  auto errors = std::make_shared<Errors>(std::move(options.on_corruption));
  tuned.listeners = {errors};
  rocksdb::DB* db = nullptr;
  const Status opened = options.read_only ? rocksdb::DB::OpenForReadOnly(tuned, path, &db)
                                          : rocksdb::DB::Open(tuned, path, &db);
  return check(opened).map([&]() -> std::unique_ptr<RocksDatabase> {
    return std::make_unique<Rocks>(env, std::unique_ptr<rocksdb::DB>{db}, options, std::move(errors));
  });
}

Stored<void> try_space(const std::filesystem::path& path, rocksdb::Env* env) {
  return check(write_and_delete(env != nullptr ? *env : *rocksdb::Env::Default(), path));
}

}  // namespace bloomery::node
