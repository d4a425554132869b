#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>

#include "node/replication/thread_context.hpp"
#include "node/storage/checkpoint/cold_reads.hpp"

namespace bloomery::node {

class Core;

// Brings a shard's cold subjects back from its checkpoint, one read at a time.
//
// What a read finds is true when it arrives, for each subject that is cold then: reads and checkpoint writes
// finish in the order given, and a subject that changed stays in memory until its write has finished.
//
// A committed entry must be applied whatever the limit (R7). What it needs beyond that is borrowed.
class Fetcher {
 public:
  // A wish that has to wait for memory lapses unless it is repeated at each tick.
  void want(const ThreadContext& context, const CacheKeys& subjects);
  void want_schedule(Core& core);

  // Whether the next entry can be applied. If not, what it lacks comes before all else.
  [[nodiscard]] bool prepare(Core& core, const Entry& next);

  // Applies the entry that prepare() has just allowed.
  [[nodiscard]] Response apply(Core& core, const Entry& next);

  // Why a cold filter that was asked for will not come, if that is known.
  [[nodiscard]] std::optional<Error> obstacle(const Core& core, FilterId filter) const;
  [[nodiscard]] bool awaits_memory() const { return !large_.empty(); }

  void advance(Core& core);
  void on_fetched(Core& core, std::uint64_t serial, Fetch fetched);
  void on_schedule(Core& core, std::uint64_t serial, const Schedule& later);

  [[nodiscard]] bool has_wishes() const { return !queue_.empty(); }
  [[nodiscard]] std::uint64_t arrivals() const { return arrivals_; }
  [[nodiscard]] Duration stalled_for(Instant now) const { return now - stalled_at_.value_or(now); }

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
    CacheKeys subjects;
    MemoryBudget::Charge room;
  };
  struct Surveying {
    std::uint64_t serial = 0;
    Schedule::Item from;
  };

  [[nodiscard]] bool has_memory_for(Core& core, const Entry& next) const;
  [[nodiscard]] const LargeFilter* only_removed_by(const Entry& next) const;
  void look_ahead(Core& core);
  void read_large(Core& core);
  void read_small(Core& core);
  void read(Core& core, CacheKeys subjects, std::uint64_t room_bytes, MemoryBudget::Charge room,
            filter::ZeroedMemory::Lender* lender = nullptr);

  std::deque<CacheKey> queue_;
  std::set<CacheKey> asked_;  // queued or being read
  std::map<FilterId, Waiting> large_;
  std::optional<Reading> reading_;
  std::optional<Surveying> surveying_;
  CacheKeys blocking_;  // what the next entry lacks
  std::optional<Instant> stalled_at_;
  Instant read_at_;
  LogIndex looked_ahead_ = 0;
  std::uint64_t arrivals_ = 0;
};

}  // namespace bloomery::node
