#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/protocol/shard_record.hpp"
#include "node/replication/entry.hpp"

// What replication asks of the disk, and what it gets back. Log writes finish in the order given, and so do
// all other jobs, but neither kind waits for the other.
namespace bloomery::node {

struct LogMeta {
  ShardRecord record;
  bool incomplete = false;  // nothing stored for this shard may be used (R13)
  LogIndex commit = 0;
  LogPosition base;  // the log holds the entries after this one
  LogIndex last = 0;
  LogPosition mark;  // zero unless the log is known to end too early (R17)
};

// One piece of a shard's checkpoint. The key does not name the shard.
struct Record {
  std::string key;
  std::string value;
};

// What a node finds of a shard's log when it starts. If the state machine is loaded, it has applied the log
// through meta->commit, or through the checkpoint if that is later.
struct RecoveredLog {
  std::optional<LogMeta> meta;  // empty if none was ever written, or it cannot be read
  std::string damage;           // exactly what is wrong with the log or the checkpoint, if anything

  LogPosition checkpoint;                 // where the last finished round began
  std::uint64_t replayed_bytes = 0;       // the weight of the entries applied after it
  std::vector<LogPosition> epoch_starts;  // the first entry of each epoch in (meta->base, meta->last]
  std::vector<EntryPtr> unapplied;        // the rest of the log

  // How far its data goes, usable or not.
  [[nodiscard]] LogIndex reach() const { return std::max(checkpoint.index, meta ? meta->last : 0); }
};

namespace job {

// Atomic and synced. `entries` end at meta.last and replace any at their indexes; those outside
// (meta.base, meta.last] are deleted.
struct WriteLog {
  LogMeta meta;
  std::vector<EntryPtr> entries;
};

// From `first`, until `last` or `max_bytes` is reached. None if `first` was trimmed away.
struct ReadLog {
  LogIndex first = 0;
  LogIndex last = 0;
  std::size_t max_bytes = 0;
};

// The next records of a snapshot of the shard's checkpoint, which the first job with this serial takes. It
// ends by itself with the last read, or with damage.
struct ReadSnapshot {
  std::size_t max_bytes = 0;
};

// Ends the snapshot with this serial, if it is open. Has no result.
struct CloseSnapshot {};

}  // namespace job

namespace outcome {

struct LogWritten {};
struct LogRead {
  std::vector<EntryPtr> entries;
};
struct SnapshotRead {
  std::vector<Record> records;
  bool last = false;
  bool abandoned = false;  // it met damage that is being repaired, so another snapshot must be begun
};
struct PagesWritten {};  // by the state machine, which may have stored a snapshot's chunk
struct Damaged {         // what a read met (R16)
  std::string cause;
};

}  // namespace outcome

using LogJob = std::variant<job::WriteLog, job::ReadLog, job::ReadSnapshot, job::CloseSnapshot>;
using LogOutcome = std::variant<outcome::LogWritten, outcome::LogRead, outcome::SnapshotRead,
                                outcome::PagesWritten, outcome::Damaged>;

// Set while the disk is too full to take users' writes.
struct DiskShortage {
  std::uint64_t needed = 0;
  std::uint64_t free = 0;
};

}  // namespace bloomery::node
