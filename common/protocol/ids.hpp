#pragma once

#include <compare>
#include <cstdint>

#include "common/base/time.hpp"

namespace bloomery {

using ShardId = std::uint32_t;
using Epoch = std::uint64_t;
using LogIndex = std::uint64_t;

// Random and never 0. Shown to people as 16 hex digits.
using NodeId = std::uint64_t;
using ClusterId = std::uint64_t;
using FilterId = std::uint64_t;

// How long a shard has had a leader. It never falls along the log and never outruns real time, so nothing
// that is measured by it depends on a wall clock.
using ShardTime = Duration;

struct LogPosition {
  Epoch epoch = 0;
  LogIndex index = 0;

  auto operator<=>(const LogPosition&) const = default;
};

struct FilterRef {
  FilterId id = 0;
  std::uint32_t generation = 0;
};

struct PartitionId {
  FilterId filter = 0;
  std::uint32_t index = 0;

  auto operator<=>(const PartitionId&) const = default;
};

struct RequestId {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const RequestId&) const = default;
};

// Makes a write count once (R14): its reply is remembered until the deadline, and it is refused from then on.
struct Ticket {
  RequestId id;
  ShardTime deadline{};
  bool kept = false;  // the id is a client's: remember the reply for the idempotency window beyond that
};

}  // namespace bloomery
