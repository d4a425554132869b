#pragma once

#include <cstddef>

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
constexpr Duration election_timeout = 1500ms;
constexpr Duration election_stagger = 150ms;  // between the followers of one shard
constexpr Duration straggler_grace = 100ms;   // for answers that are welcome but not needed
constexpr Duration pre_vote = 400ms;
constexpr Duration stuck = 1s;
constexpr Duration probation = 1s;  // of a follower that was unhealthy, before it is relied on again
constexpr Duration retry = 200ms;
constexpr Duration resend_chunk = 1s;
constexpr Duration refused_snapshot = 10s;
constexpr Duration memory_notice = 3 * heartbeat;  // a follower repeats it for as long as it is true
constexpr Duration discard = 3s;

}  // namespace timing

// Tests shrink these to reach every path with little data.
struct ReplicationOptions {
  std::size_t append_bytes = limits::mib;

  // Sent to a follower and not yet synced there. The shards that do not yet require it share one window, as
  // heartbeats queue behind what they send.
  std::size_t window_bytes = 8 * limits::mib;

  std::size_t tail_bytes = 4 * limits::mib;  // applied, but held in memory for a follower close behind

  // Log kept for a follower that is away, and for one that is catching up, beyond twice the shard's size.
  std::size_t absent_log_bytes = 16 * limits::mib;
  std::size_t catch_up_log_bytes = 256 * limits::mib;

  std::size_t chunk_bytes = limits::mib;  // of a snapshot
  std::size_t snapshots = 2;              // sent at once by one thread
};

}  // namespace bloomery::node
