#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "common/base/limits.hpp"

namespace bloomery {

// How a process shares out --max-memory. docs/memory.md has the figures.
struct MemoryPlan {
  explicit constexpr MemoryPlan(std::uint64_t total)
      : buffered_bytes(std::clamp<std::uint64_t>(total / 8, 16 * limits::mib, 512 * limits::mib)),
        body_bytes(std::min(limits::request_bytes, buffered_bytes / 2)),
        cached_filters(std::min<std::uint64_t>(total / 64 / descriptor_bytes, 1U << 20U)) {
    const std::uint64_t memtables = std::min<std::uint64_t>(total / 8, 64 * limits::mib);
    const std::uint64_t others =
        program_bytes + memtables + buffered_bytes * 3 / 2 + cached_filters * descriptor_bytes;
    // An eighth of the rest is for what the allocator rounds up, or has yet to give back.
    filter_bytes = std::max(total / 2, (total - std::min(total, others)) / 8 * 7);
  }

  static constexpr std::uint64_t program_bytes = 32 * limits::mib;
  static constexpr std::uint64_t descriptor_bytes = 512;

  std::size_t buffered_bytes;  // of requests; half as much again is left for what is made from them
  std::size_t body_bytes;
  std::size_t cached_filters;  // of all loops together
  std::uint64_t filter_bytes = 0;
};

}  // namespace bloomery
