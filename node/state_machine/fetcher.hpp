#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "node/replication/log.hpp"
#include "node/state_machine/memory_holds.hpp"
#include "node/state_machine/thread_context.hpp"
#include "node/storage/checkpoint/shard_loader.hpp"

namespace bloomery::node {

// Brings a shard's cold filters, names and replies back from its checkpoint, one read at a time.
//
// What a read finds is true when it arrives, for each key that is cold then: reads and checkpoint writes
// finish in the order given, and a key that changed stays in memory until its write has finished.
//
// A committed entry must be applied whatever the limit (R7). What it needs beyond that is borrowed.
class Fetcher {
 public:
  Fetcher(ThreadContext& context, ShardId shard, LoadedShard& data, MemoryHolds& holds)
      : context_(context), shard_(shard), data_(data), holds_(holds) {}

  // A key that has to wait for memory is forgotten unless it is asked for again at each tick.
  void want(const CacheKeys& keys);
  void want_schedule();

  // Whether the next entry can be applied. If not, what it lacks comes before all else.
  [[nodiscard]] bool prepare(const Entry& next);

  // Applies the entry that prepare() has just allowed.
  [[nodiscard]] Response apply(const Entry& next);

  // Why a cold filter that was asked for will not come, if that is known.
  [[nodiscard]] std::optional<Error> obstacle(FilterId filter) const;
  [[nodiscard]] bool awaits_memory() const { return !large_.empty(); }

  // At each tick. What logged entries need counts as in use, as it might not come back for long if it left.
  void keep_needed(const Log& log);

  void advance(const Log& log);
  void on_fetched(std::uint64_t serial, Fetch fetched);
  void on_schedule(std::uint64_t serial, const Schedule& later);

  [[nodiscard]] bool has_requests() const { return !queue_.empty(); }
  [[nodiscard]] bool idle() const { return queue_.empty() && large_.empty() && !reading_ && !schedule_read_; }
  [[nodiscard]] std::uint64_t arrivals() const { return arrivals_; }
  [[nodiscard]] Duration stalled_for() const {
    return stalled_at_ ? context_.time.since(*stalled_at_) : Duration{};
  }

 private:
  // A filter that is not read until its memory is set aside.
  struct Waiting {
    LargeFilter stored;
    Instant wanted_at;
    MemoryBudget::Charge demand;
    bool refused = false;  // by the system
  };
  struct Reading {
    std::uint64_t serial = 0;
    CacheKeys keys;
    MemoryBudget::Charge room;
  };
  struct ScheduleRead {
    std::uint64_t serial = 0;
    Schedule::Item from;
  };

  [[nodiscard]] bool has_memory_for(const Entry& next) const;
  // All that the next entry lacks, if it only drops them and their headers are here. Else empty.
  [[nodiscard]] std::vector<const LargeFilter*> only_removed() const;
  [[nodiscard]] bool is_blocking(const CacheKey& key) const {
    return std::binary_search(blocking_.begin(), blocking_.end(), key);
  }
  [[nodiscard]] std::uint64_t bytes_needed(const LargeFilter& filter) const;
  [[nodiscard]] LogIndex last_looked_at(const Log& log) const;
  void look_ahead(const Log& log);
  void read_large();
  void read_small();
  void read(CacheKeys keys, std::uint64_t room_bytes, MemoryBudget::Charge room,
            filter::PagedMemory::Lender* lender = nullptr);

  ThreadContext& context_;
  ShardId shard_;
  LoadedShard& data_;
  ShardState& state_ = data_.state;
  MemoryHolds& holds_;

  std::deque<CacheKey> queue_;
  std::set<CacheKey> asked_;  // queued or being read
  std::map<FilterId, Waiting> large_;
  std::optional<Reading> reading_;
  std::optional<ScheduleRead> schedule_read_;
  CacheKeys blocking_;                                // what the next entry lacks, sorted
  bool next_drops_ = false;                           // it needs only the headers of those filters
  std::pair<std::uint64_t, Duration::rep> prepared_;  // the arrivals and the period when that was last asked
  std::optional<Instant> stalled_at_;
  Instant read_at_;
  LogIndex looked_ahead_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace bloomery::node
