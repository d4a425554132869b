#include <mutex>
#include <utility>

#include "node/storage/overlay.hpp"
#include "node/storage/rocksdb/rocks_database.hpp"

namespace bloomery::node {
namespace {

struct ReadOnlyDatabase {
  std::unique_ptr<RocksDatabase> stored;
  Overlay shown{stored.get()};
};

class CountedSnapshot : public Snapshot {
 public:
  explicit CountedSnapshot(std::shared_ptr<ReadOnlyDatabase> database)
      : database_(std::move(database)), snapshot_(database_->shown.snapshot()) {}

  Stored<void> skip_scan(std::string_view first, std::string_view end, const Visit& visit,
                         std::string& skip_to) override {
    return snapshot_->skip_scan(first, end, visit, skip_to);
  }

 private:
  std::shared_ptr<ReadOnlyDatabase> database_;
  std::unique_ptr<Snapshot> snapshot_;
};

class WaitingDatabase : public RocksDatabase {
 public:
  WaitingDatabase(std::filesystem::path path, RocksOptions options, std::unique_ptr<RocksDatabase> stored)
      : path_(std::move(path)),
        options_(std::move(options)),
        waiting_(new ReadOnlyDatabase{std::move(stored)}) {}

  Stored<void> write(const Batch& batch) override {
    std::unique_lock lock{mutex_};
    if (waiting_) return waiting_->shown.write(batch);
    lock.unlock();
    return writable_->write(batch);
  }

  Stored<void> sync() override {
    return open_for_writing().and_then([this] { return writable_->sync(); });
  }

  std::unique_ptr<Snapshot> snapshot() override {
    const std::scoped_lock lock{mutex_};
    if (waiting_) return std::make_unique<CountedSnapshot>(waiting_);
    return writable_->snapshot();
  }

  std::unique_ptr<Snapshot> uncached_snapshot() override {
    const std::scoped_lock lock{mutex_};
    if (waiting_) return std::make_unique<CountedSnapshot>(waiting_);
    return writable_->uncached_snapshot();
  }

  std::uint64_t changes() const override {
    const std::scoped_lock lock{mutex_};
    return (waiting_ ? waiting_->stored : writable_)->changes();
  }

  Stored<void> verify() override {
    const std::scoped_lock lock{mutex_};
    return (waiting_ ? waiting_->stored : writable_)->verify();
  }

 private:
  Stored<void> open_for_writing() {
    const std::scoped_lock lock{mutex_};
    if (!waiting_) return {};
    // A database that is open for writing deletes files that these readers may need.
    if (waiting_.use_count() > 1)
      return tl::unexpected{DiskError{DiskError::Kind::no_space, "it is being read"}};
    if (Stored<void> room = writable_ ? Stored<void>{} : try_space(path_, options_.env); !room) return room;
    if (!writable_) {
      Stored<std::unique_ptr<RocksDatabase>> opened = open(path_, options_);
      if (!opened) return tl::unexpected{opened.error()};
      writable_ = *std::move(opened);
    }
    return waiting_->shown.write_to(*writable_).map([this] { waiting_.reset(); });
  }

  std::filesystem::path path_;
  RocksOptions options_;
  mutable std::mutex mutex_;
  std::shared_ptr<ReadOnlyDatabase> waiting_;
  std::unique_ptr<RocksDatabase> writable_;
};

}  // namespace

Stored<std::unique_ptr<RocksDatabase>> RocksDatabase::open_until_there_is_space(
    const std::filesystem::path& path, RocksOptions options) {
  RocksOptions reading = options;
  reading.read_only = true;
  return open(path, reading)
      .map([&](std::unique_ptr<RocksDatabase> stored) -> std::unique_ptr<RocksDatabase> {
        return std::make_unique<WaitingDatabase>(path, std::move(options), std::move(stored));
      });
}

}  // namespace bloomery::node
