#pragma once

#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"
#include "node/storage/journal/references.hpp"

// The logs of all shards in one database.
namespace bloomery::node {

[[nodiscard]] std::string log_meta_key(ShardId shard);

// RocksDB's cost is mostly by the key, so the entries that a shard writes in one sync are one value: a run.
[[nodiscard]] std::string run_key(ShardId shard, LogIndex last);

// Whether its entries are well formed, and fit its bounds.
[[nodiscard]] bool well_formed(const job::WriteLog& write);

// What several writes to one shard's log come to. Either all bring their entries, or all say where they lie.
struct LogChange {
  struct Placed {
    SegmentId segment = 0;
    LogIndex last = 0;
    Piece piece;
  };

  LogMeta meta;
  LogIndex kept_after = 0;  // of the entries that were stored before, only those between these two stay
  LogIndex kept_through = std::numeric_limits<LogIndex>::max();
  std::vector<EntryPtr> entries;
  std::vector<Placed> placed;

  void include(const job::WriteLog& write);
  void include(const LogMeta& next, SegmentId segment, Piece piece);

 private:
  // Gives the last index that the write leaves as it is.
  LogIndex move_bounds(const LogMeta& next, std::size_t new_entries);
};
using LogChanges = std::map<ShardId, LogChange>;

class LogWriter {
 public:
  explicit LogWriter(Database& log) : log_(&log) {}

  // They take effect together, and with `also`, but are not synced. `on_stored` then hears of each reference.
  [[nodiscard]] Stored<void> write(const LogChanges& changes, std::optional<Record> also = {},
                                   const std::function<void(const Reference&)>& on_stored = {});

  // The same, for jobs that are all WriteLog.
  [[nodiscard]] Stored<void> write(std::span<const DiskJob> jobs);

  // False only if no run of the shard ends from `first` through `last`.
  [[nodiscard]] bool may_hold(ShardId shard, LogIndex first, LogIndex last) const;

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
