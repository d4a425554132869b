#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/filter/core/zeroed_memory.hpp"
#include "node/memory/memory_budget.hpp"
#include "node/shard/catalog/listing.hpp"
#include "node/shard/cold.hpp"
#include "node/shard/payload.hpp"
#include "node/shard/replies/reply_index.hpp"

// What a replica asks of the disk. Log writes finish in the order given, and so do all other jobs, but
// neither kind waits for the other. A write that finds no space is tried until it succeeds, and
// meanwhile ReadSubjects and ReadCatalog overtake it.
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

struct KeyRange {
  std::string first;
  std::string end;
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

// Atomic. A crash keeps some prefix of these, which includes every one up to the last finished `flush`.
struct WritePages {
  bool wipe = false;  // first delete the shard's whole checkpoint
  std::vector<KeyRange> erased;
  std::vector<Record> records;
  bool flush = false;
};

// The next records of a snapshot of the shard's checkpoint, which the first job with this serial takes. It
// ends by itself with the last read, or with damage.
struct ReadSnapshot {
  std::size_t max_bytes = 0;
};

// Ends the snapshot with this serial, if it is open. Has no result.
struct CloseSnapshot {};

// From the checkpoint, until more than `room_bytes` is read. Of a filter larger than that, only its size.
struct ReadSubjects {
  CacheKeys subjects;
  std::uint64_t room_bytes = 0;
  ReplyIndex* index = nullptr;  // the node's, in which the replies of filters are entered as they are read
  filter::ZeroedMemory::Lender* lender = nullptr;  // of the layers, if any
};

struct ReadCatalog {
  std::variant<request::List, request::Scan> page;
};

// The soonest of the checkpoint's expiries and rotations from this one on.
struct ReadSchedule {
  Schedule::Item from;
  std::size_t capacity = 0;
};

// Makes a whole checkpoint of all that can be read of the shard's checkpoint and log (R20).
struct Salvage {
  std::uint32_t shards = 0;
  MemoryBudget* memory = nullptr;
  std::optional<request::List> only_list;  // write nothing, and give these listings of the result
};

}  // namespace job

struct DiskJob {
  ShardId shard = 0;
  std::uint64_t serial = 0;
  std::variant<job::WriteLog, job::ReadLog, job::WritePages, job::ReadSnapshot, job::CloseSnapshot,
               job::ReadSubjects, job::ReadCatalog, job::ReadSchedule, job::Salvage>
      work;
};

struct Fetch;
struct LoadedShard;

namespace outcome {

struct LogWritten {};
struct LogRead {
  std::vector<EntryPtr> entries;
};
struct PagesWritten {};
struct SnapshotRead {
  std::vector<Record> records;
  bool last = false;
};
struct SubjectsRead {
  std::shared_ptr<Fetch> fetched;
};
struct Salvaged {
  std::shared_ptr<LoadedShard> shard;
};
struct Damaged {  // what a read met (R16)
  std::string cause;
};

}  // namespace outcome

struct DiskResult {
  ShardId shard = 0;
  std::uint64_t serial = 0;
  std::variant<outcome::LogWritten, outcome::LogRead, outcome::PagesWritten, outcome::SnapshotRead,
               outcome::Damaged, outcome::SubjectsRead, StoredPage, Schedule, outcome::Salvaged>
      outcome;
};

// Set while the disk is too full to take users' writes.
struct DiskShortage {
  std::uint64_t needed = 0;
  std::uint64_t free = 0;
};

}  // namespace bloomery::node
