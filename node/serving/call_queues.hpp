#pragma once

#include <array>
#include <deque>

#include "node/serving/replier.hpp"

namespace bloomery::node {

// `turn` is for the shares of an AddMany that go apart, and `intent` for a Drop that other shards carry out.
enum class WaitsFor : std::uint8_t { lease, log_room, fetch, turn, intent };
constexpr std::array every_wait{WaitsFor::lease, WaitsFor::log_room, WaitsFor::fetch, WaitsFor::turn,
                                WaitsFor::intent};

// What a call is counted as while it waits.
[[nodiscard]] inline std::uint64_t bytes_of(const Call& call) {
  return limits::kib + weight_of(*call.request);
}

// The calls that a leader cannot serve yet, oldest first, within a bound on their memory.
class CallQueues {
 public:
  CallQueues(MemoryBudget& memory, std::uint64_t node_bytes)
      : memory_(memory),
        node_bytes_(node_bytes),
        charge_(memory.count_in(MemoryBudget::Tally::waiting_calls)) {}

  [[nodiscard]] const std::deque<PendingCall>& operator[](WaitsFor wait) const {
    return queues_[static_cast<std::size_t>(wait)];
  }

  [[nodiscard]] bool empty() const { return charge_.bytes() == 0; }

  // Takes the call, unless too many wait.
  [[nodiscard]] bool push(WaitsFor wait, PendingCall& pending) {
    const std::uint64_t own = charge_.bytes() + bytes_of(pending.call);
    if (charge_.bytes() >= shard_bytes ||
        (own > assured_bytes && memory_.total(MemoryBudget::Tally::waiting_calls) >= node_bytes_)) {
      return false;
    }
    charge_.set(own);
    queues_[static_cast<std::size_t>(wait)].push_back(std::move(pending));
    return true;
  }

  [[nodiscard]] PendingCall pop(WaitsFor wait) {
    std::deque<PendingCall>& queue = queues_[static_cast<std::size_t>(wait)];
    PendingCall pending = std::move(queue.front());
    queue.pop_front();
    charge_.set(charge_.bytes() - bytes_of(pending.call));
    return pending;
  }

 private:
  static constexpr std::uint64_t shard_bytes = 16 * limits::mib;
  // A shard always has room for a few small calls, whatever waits for the others.
  static constexpr std::uint64_t assured_bytes = 32 * limits::kib;

  const MemoryBudget& memory_;
  std::uint64_t node_bytes_;
  MemoryBudget::Charge charge_;
  std::array<std::deque<PendingCall>, every_wait.size()> queues_;
};

}  // namespace bloomery::node
