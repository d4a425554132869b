#include "node/state_machine/memory_holds.hpp"

#include <utility>

#include "node/state_machine/tuning.hpp"

namespace bloomery::node {

MemoryHolds::Outcome MemoryHolds::hold(const Reservation& memory) {
  if (memory.bytes == 0) return Outcome::held;
  if (const auto held = holds_.find(memory.id); held != holds_.end()) {
    held->second.renewed = time_.awake();
    return Outcome::held;
  }
  std::optional<MemoryBudget::Charge> charge = budget_.reserve(memory.bytes);
  if (!charge) {
    if (memory.bytes > budget_.filter_ceiling()) return Outcome::too_large;
    demands_[memory.id] = {budget_.count_in(MemoryBudget::Tally::demanded, memory.bytes), time_.awake()};
    return Outcome::making_room;
  }
  demands_.erase(memory.id);
  std::optional<AddressSpace> space = AddressSpace::reserve(memory.bytes);
  if (!space) return Outcome::refused;
  holds_[memory.id] = {*std::move(charge), time_.awake(), *std::move(space)};
  return Outcome::held;
}

bool MemoryHolds::release(std::uint64_t id) {
  demands_.erase(id);
  return holds_.erase(id) > 0;
}

void MemoryHolds::expire() {
  std::erase_if(holds_,
                [&](const auto& hold) { return time_.since(hold.second.renewed) > timing::memory_hold; });
  std::erase_if(demands_,
                [&](const auto& hold) { return time_.since(hold.second.renewed) > timing::memory_notice; });
}

}  // namespace bloomery::node
