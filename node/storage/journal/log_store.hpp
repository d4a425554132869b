#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/error.hpp"
#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"

// The logs of all shards in one database.
namespace bloomery::node {

[[nodiscard]] std::string log_meta_key(ShardId shard);

// RocksDB's cost is mostly by the key, so the entries that a shard writes in one sync are one value: a run.
[[nodiscard]] std::string run_key(ShardId shard, LogIndex last);

// Whether its entries are well formed, and fit its bounds.
[[nodiscard]] bool well_formed(const job::WriteLog& write);

class LogWriter {
 public:
  explicit LogWriter(Database& log) : log_(&log) {}

  // Every job is a WriteLog. They take effect together, and with `also`, but are not synced.
  [[nodiscard]] Stored<void> write(std::span<const DiskJob> jobs, std::optional<Record> also = {});

 private:
  // No run ends outside (base, last].
  struct Extent {
    LogIndex base = 0;
    LogIndex last = 0;
  };

  Database* log_;
  std::map<ShardId, Extent> extents_;
};

// Reads a shard's log as it was when the reader was made. Errors say what is damaged.
class LogReader {
 public:
  LogReader(Database& log, ShardId shard) : snapshot_(log.snapshot()), shard_(shard) {}

  // Empty if the shard has no log.
  [[nodiscard]] Result<std::optional<LogMeta>> meta();

  // Until `visit` returns false. Any entry from `first` through `last` that is missing is damage.
  [[nodiscard]] Result<void> scan(LogIndex first, LogIndex last, const std::function<bool(EntryPtr)>& visit);

  [[nodiscard]] Result<outcome::LogRead> read(const job::ReadLog& job);

  [[nodiscard]] tl::unexpected<Error> damage(std::string_view what) const;

 private:
  std::unique_ptr<Snapshot> snapshot_;
  ShardId shard_;
};

}  // namespace bloomery::node
