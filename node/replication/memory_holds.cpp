#include "node/replication/memory_holds.hpp"

#include <utility>

namespace bloomery::node {

MemoryHolds::Outcome MemoryHolds::hold(ThreadContext& context, const Reservation& memory) {
  if (memory.bytes == 0) return Outcome::held;
  if (const auto held = holds_.find(memory.id); held != holds_.end()) {
    held->second.renewed = context.awake;
    return Outcome::held;
  }
  std::optional<MemoryBudget::Charge> charge = context.memory.reserve(memory.bytes);
  if (!charge) {
    if (memory.bytes > context.memory.filter_ceiling()) return Outcome::too_large;
    demands_[memory.id] = {context.memory.demand(memory.bytes), context.awake};
    return Outcome::making_room;
  }
  demands_.erase(memory.id);
  std::optional<AddressSpace> space = AddressSpace::reserve(memory.bytes);
  if (!space) return Outcome::refused;
  holds_[memory.id] = {*std::move(charge), context.awake, *std::move(space)};
  return Outcome::held;
}

bool MemoryHolds::release(std::uint64_t id) {
  demands_.erase(id);
  return holds_.erase(id) > 0;
}

void MemoryHolds::lapse(const ThreadContext& context) {
  std::erase_if(holds_,
                [&](const auto& hold) { return context.since(hold.second.renewed) > timing::memory_hold; });
  std::erase_if(demands_,
                [&](const auto& hold) { return context.since(hold.second.renewed) > timing::memory_notice; });
}

}  // namespace bloomery::node
