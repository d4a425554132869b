#pragma once

#include <cstdint>
#include <map>

#include "node/replication/entry.hpp"
#include "node/replication/tick_clock.hpp"
#include "node/shard/memory/address_space.hpp"
#include "node/shard/memory/memory_budget.hpp"

namespace bloomery::node {

// Memory set aside for entries that are about to be proposed or applied (R7). A hold expires by itself, as
// its entry may never come.
class MemoryHolds {
 public:
  enum class Outcome : std::uint8_t {
    held,
    making_room,  // so ask again
    too_large,    // for --max-memory
    refused,      // by the system
  };

  MemoryHolds(MemoryBudget& budget, const TickClock& time) : budget_(budget), time_(time) {}

  // Takes or renews a hold.
  [[nodiscard]] Outcome hold(const Reservation& memory);

  // Gives whether it was held.
  bool release(std::uint64_t id);

  void expire();
  [[nodiscard]] bool empty() const { return holds_.empty() && demands_.empty(); }

 private:
  struct Hold {
    MemoryBudget::Charge charge;
    Instant renewed;
    AddressSpace space;
  };

  MemoryBudget& budget_;
  const TickClock& time_;
  std::map<std::uint64_t, Hold> holds_;
  std::map<std::uint64_t, Hold> demands_;
};

}  // namespace bloomery::node
