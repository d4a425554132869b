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

struct RequestId {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(const RequestId&) const = default;
};

}  // namespace bloomery
