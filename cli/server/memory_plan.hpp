#pragma once

#include <cstddef>
#include <cstdint>

#include "cli/flags/server_options.hpp"
#include "node/state_machine/tuning.hpp"

namespace bloomery {

// How a process shares out --max-memory. docs/memory.md has the figures, and bench/peak_memory.py tests them.
struct MemoryPlan {
  MemoryPlan(std::uint64_t total, const ProcessOptions& process);

  // In `serve`. A node spends the first two shares on its frames and its log.
  std::size_t request_bytes = 0;  // bodies, replies and all that is made from them
  std::size_t connections = 0;
  std::size_t body_bytes = 0;
  std::size_t cached_filters = 0;  // of each loop

  node::Tuning tuning;
  std::uint64_t filter_bytes = 0;
};

}  // namespace bloomery
