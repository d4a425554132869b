#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/filter/core/paged_memory.hpp"
#include "common/protocol/ops/measure.hpp"
#include "node/replication/log_jobs.hpp"
#include "node/shard/catalog/listing.hpp"
#include "node/shard/cold.hpp"
#include "node/shard/memory/memory_budget.hpp"
#include "node/shard/payload.hpp"
#include "node/shard/replies/reply_index.hpp"

// What a shard asks of the disk, besides the jobs of its log. A write that finds no space is tried until it
// succeeds, and meanwhile FetchCold, ReadCatalog and MeasureCold overtake it.
namespace bloomery::node {

struct KeyRange {
  std::string first;
  std::string end;
};

// What the scrub has found in a shard's checkpoint.
struct StoredDamage {
  std::string cause;
  std::string from;                      // a read that begins at this key meets it first
  std::optional<PartitionId> partition;  // if it is this one's header or page, and a write can replace it
  std::optional<filter::PageId> page;
  bool lasting = false;  // as in DiskError
};

namespace job {

// Atomic. A crash keeps some prefix of these, which includes every one up to the last finished `flush`.
struct WritePages {
  bool wipe = false;  // first delete the shard's whole checkpoint
  std::vector<KeyRange> erased;
  std::vector<Record> records;
  bool flush = false;
};

// From the checkpoint, until more than `room_bytes` is read. Of a filter larger than that, only its size.
struct FetchCold {
  CacheKeys keys;
  std::uint64_t room_bytes = 0;
  ReplyIndex* index = nullptr;  // the node's, in which the replies of filters are entered as they are read
  filter::PagedMemory::Lender* lender = nullptr;  // of the layers, if any
};

struct ReadCatalog {
  std::variant<request::List, request::Scan> page;
};

// From the filters' headers alone.
struct MeasureCold {
  std::vector<request::Measure> filters;
  ShardTime now{};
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
  std::optional<request::List> only_list;  // write nothing, and give this page of the result's catalog
};

// Checks a little of the checkpoint from this key on, as the disk has it.
struct Scrub {
  std::string from;
};

}  // namespace job

struct DiskJob {
  ShardId shard = 0;
  std::uint64_t serial = 0;
  std::variant<job::WriteLog, job::ReadLog, job::WritePages, job::ReadSnapshot, job::CloseSnapshot,
               job::FetchCold, job::ReadCatalog, job::ReadSchedule, job::Salvage, job::MeasureCold,
               job::Scrub>
      work;
};

struct Fetch;
struct LoadedShard;

namespace outcome {

struct ColdFetched {
  std::shared_ptr<Fetch> fetched;
};
// A failure is only its caller's. Whether the damage is the filter's or the shard's is for a fetch to find.
struct ColdMeasured {
  Result<response::Measurements> found;
};
struct Salvaged {
  std::shared_ptr<LoadedShard> shard;
};
struct Scrubbed {
  std::optional<StoredDamage> damage;
};

}  // namespace outcome

struct DiskResult {
  ShardId shard = 0;
  std::uint64_t serial = 0;
  std::variant<outcome::LogWritten, outcome::LogRead, outcome::PagesWritten, outcome::SnapshotRead,
               outcome::Damaged, outcome::ColdFetched, StoredPage, Schedule, outcome::Salvaged,
               outcome::ColdMeasured, outcome::Scrubbed>
      outcome;
  std::optional<outcome::Scrubbed> second_look;  // at the place where a ReadSnapshot met damage
};

}  // namespace bloomery::node
