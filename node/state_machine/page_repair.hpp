#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "node/replication/replica.hpp"
#include "node/state_machine/filter_machine.hpp"

namespace bloomery::node {

// Acts on damage in a shard's checkpoint that no answer rests on (R16). What is in memory is written anew.
// For anything else the replica is refilled, but only once its leader has swapped it out of the in-sync set,
// which shows that a majority goes on without it. Otherwise it stays, since each read checks what it gets,
// and it may hold the last good copy of something else (R18).
class PageRepair {
 public:
  PageRepair(ThreadContext& context, FilterMachine& machine, Replica& replica)
      : context_(context), machine_(machine), replica_(replica) {}

  // What the job::Scrub with this serial has found.
  void on_scrubbed(std::uint64_t serial, const StoredDamage& damage);

  // A job::ReadSnapshot has met damage. True if the snapshot is to be begun again: here once the page is
  // written anew, or by a replica that takes over.
  [[nodiscard]] bool retries_snapshot(std::uint64_t serial, const std::string& cause,
                                      const outcome::Scrubbed& second_look);

  void on_tick();
  [[nodiscard]] bool idle() const { return !refill_; }

 private:
  struct Refill {
    std::uint64_t serial = 0;
    std::string cause;
    Instant asked_at;
    std::size_t others_needed = 0;  // to go on asking
  };

  [[nodiscard]] bool concerns_this_copy(std::uint64_t serial) const;
  [[nodiscard]] bool rewrite(const StoredDamage& damage);
  [[nodiscard]] std::size_t others_that_run() const;  // of the in-sync set
  void leave(std::uint64_t serial, const std::string& cause, std::size_t others_needed);
  void give_up(const std::string& cause);

  ThreadContext& context_;
  FilterMachine& machine_;
  Replica& replica_;
  std::optional<Refill> refill_;  // while the replica is leaving
  std::string snapshot_damage_;   // the latest
  unsigned snapshot_tries_ = 0;   // that have met it
  Instant snapshot_tried_at_;
};

}  // namespace bloomery::node
