#pragma once

#include <cstdint>
#include <map>
#include <utility>

#include "node/replication/site.hpp"

namespace bloomery::node {

// Memory set aside for entries that are about to be proposed or applied (R7). A hold lapses by itself, as
// its entry may never come.
class MemoryHolds {
 public:
  // Takes or renews a hold. False if the memory is not there; it is then being freed, if it can be.
  [[nodiscard]] bool hold(Site& site, const Reservation& memory) {
    if (memory.bytes == 0) return true;
    if (!holds_.contains(memory.id)) {
      auto charge = site.memory.reserve(memory.bytes);
      if (!charge) {
        if (memory.bytes <= site.memory.filter_ceiling())
          demands_[memory.id] = {site.memory.demand(memory.bytes), site.awake};
        return false;
      }
      demands_.erase(memory.id);
      holds_[memory.id].charge = *std::move(charge);
    }
    holds_[memory.id].renewed = site.awake;
    return true;
  }

  void release(std::uint64_t id) {
    holds_.erase(id);
    demands_.erase(id);
  }

  void lapse(const Site& site) {
    std::erase_if(holds_,
                  [&](const auto& hold) { return site.since(hold.second.renewed) > timing::memory_hold; });
    std::erase_if(demands_,
                  [&](const auto& hold) { return site.since(hold.second.renewed) > timing::memory_notice; });
  }

 private:
  struct Hold {
    MemoryBudget::Charge charge;
    Instant renewed;
  };

  std::map<std::uint64_t, Hold> holds_;
  std::map<std::uint64_t, Hold> demands_;
};

}  // namespace bloomery::node
