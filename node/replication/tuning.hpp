#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "common/base/limits.hpp"
#include "common/base/time.hpp"

namespace bloomery::node {

namespace timing {

constexpr Duration tick = 20ms;
constexpr Duration heartbeat = 100ms;

// Safety rests on these two alone (R10). Their ratio is how much faster one clock may run than another.
constexpr Duration lease = 1200ms;
constexpr Duration lease_wait = 1500ms;

constexpr Duration drop_follower = 750ms;  // short of the lease, so that checks go on without a pause
constexpr Duration take_over = 1500ms;
constexpr Duration take_over_stagger = 150ms;  // between the followers of one shard
constexpr Duration straggler_grace = 100ms;    // for answers that are welcome but not needed
constexpr Duration pre_vote = 400ms;
constexpr Duration stuck = 1s;
constexpr Duration probation = 1s;  // of a follower that was in trouble, before it is relied on again
constexpr Duration retry = 200ms;
constexpr Duration resend_chunk = 1s;
constexpr Duration refused_snapshot = 10s;
constexpr Duration memory_hold = 5s;
constexpr Duration memory_notice = 3 * heartbeat;  // a follower repeats it for as long as it is true
constexpr Duration room_wait = 3s;                 // for memory that eviction is to free
constexpr Duration discard = 3s;
constexpr Duration reclaim = 2s;  // between checkpoints that only free a dropped filter's space

}  // namespace timing

// The sizes at which replication changes gear. Tests shrink them to reach every path with little data.
struct Tuning {
  std::size_t append_bytes = limits::mib;

  // Sent to a follower and not yet synced there. The shards that do not yet require it share one window, as
  // heartbeats queue behind what they send.
  std::size_t window_bytes = 8 * limits::mib;

  std::size_t unapplied_bytes = 8 * limits::mib;  // beyond this, writes wait
  std::size_t tail_bytes = 4 * limits::mib;       // applied, but held in memory for a follower close behind

  // Unapplied in all shards of the node. Beyond this, writes wait, and as much again may be waiting. One
  // batch of keys may be half of it.
  std::uint64_t backlog_bytes = std::uint64_t{1} << 40;

  // Log kept for a follower that is away, and for one that is catching up, beyond twice the shard's size.
  std::size_t absent_log_bytes = 16 * limits::mib;
  std::size_t catch_up_log_bytes = 256 * limits::mib;

  std::size_t checkpoint_log_bytes = 4 * limits::mib;  // the least log that is worth a checkpoint
  std::size_t slice_bytes = limits::mib;               // of a checkpoint or a snapshot
  std::size_t queued_slices = 40;                      // enough for a partition of the default size
  std::size_t snapshots = 2;                           // sent at once by one thread

  // Subjects that have been idle this long leave memory, once less than the headroom is free or more than
  // `resident_bytes` is used.
  Duration idle = 1s;
  std::uint64_t headroom_bytes = 64 * limits::mib;  // or an eighth of the budget
  std::uint64_t resident_bytes = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t small_filter_bytes = 128 * limits::kib;  // fetched without first setting its memory aside
};

}  // namespace bloomery::node
