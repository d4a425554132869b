#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

#include "node/replication/options.hpp"

namespace bloomery::node {

namespace timing {

constexpr Duration memory_hold = 5s;
constexpr Duration room_wait = 3s;  // for memory that eviction is to free
constexpr Duration reclaim = 2s;    // between checkpoints that only free a dropped filter's space

}  // namespace timing

// The sizes of a node's queues and caches. Tests shrink them to reach every path with little data.
struct Tuning {
  ReplicationOptions replication;

  // Shards that a start has not begun to load by then are loaded while the others serve.
  Duration longest_start = Duration::max();

  std::size_t unapplied_bytes = 8 * limits::mib;  // beyond this, writes wait

  // Unapplied in all shards of the node. Beyond this, writes wait, and as much again may be waiting. One
  // batch of keys may be half of it.
  std::uint64_t backlog_bytes = std::uint64_t{1} << 40;

  std::size_t checkpoint_log_bytes = 4 * limits::mib;  // the least log that is worth a checkpoint
  std::size_t slice_bytes = limits::mib;               // of a checkpoint
  std::size_t queued_slices = 40;                      // enough for a partition of the default size

  std::uint64_t split_bytes = 64 * limits::mib;  // a partition above this splits

  // Filters and names that have been idle this long leave memory, once less than the headroom is free or more
  // than `resident_bytes` is used.
  Duration idle = 1s;
  std::uint64_t headroom_bytes = 64 * limits::mib;  // or an eighth of the budget
  std::uint64_t resident_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t small_filter_bytes = 128 * limits::kib;  // fetched without first setting its memory aside

  std::optional<Duration> scrub_period;  // of the passes over the stored pages, if there are any
  std::size_t scrub_slice_bytes = 256 * limits::kib;
};

}  // namespace bloomery::node
