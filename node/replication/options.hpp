#pragma once

#include <cstddef>

#include "common/base/limits.hpp"
#include "common/base/time.hpp"

namespace bloomery::node {

namespace timing {

constexpr Duration tick = 20ms;
constexpr Duration heartbeat = 100ms;

// Each message that asks for a lease names its length. One that names none is of the first release, or has
// passed through its format, and stands for the longest.
constexpr Duration lease = 600ms;
constexpr Duration longest_lease = 1200ms;
constexpr Duration lease_named(Duration named) {
  return named > Duration{} && named < longest_lease ? named : longest_lease;
}

// Safety rests on this ratio alone (R10). It is how much faster one clock may run than another.
constexpr Duration lease_wait(Duration granted) { return granted * 5 / 4; }

constexpr Duration straggler_grace = 100ms;  // for answers that are welcome but not needed

// So that the pre-vote ends as the wait does.
constexpr Duration election_timeout(Duration granted) { return lease_wait(granted) - straggler_grace; }

constexpr Duration election_stagger = 150ms;   // between the followers of one shard
constexpr Duration drop_follower = 750ms;      // which may only be slow
constexpr Duration drop_disconnected = 400ms;  // short of the lease, so that checks go on without a pause
constexpr Duration idle_silence = 300ms;       // wakes an idle replica, in time for all of the above
constexpr Duration longest_idle = 10s;         // between two ticks of a shard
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

  // Sent to a follower and not yet synced there. The shards that do not yet require it share half a window,
  // as heartbeats queue behind what they send, and must arrive within a lease.
  std::size_t window_bytes = 8 * limits::mib;

  std::size_t tail_bytes = 4 * limits::mib;  // applied, but held in memory for a follower close behind

  // Log kept for a follower that is away, and for one that is catching up, beyond twice the shard's size.
  std::size_t absent_log_bytes = 16 * limits::mib;
  std::size_t catch_up_log_bytes = 256 * limits::mib;

  std::size_t chunk_bytes = limits::mib;  // of a snapshot
  std::size_t snapshots = 2;              // sent at once by one thread

  Duration lease = timing::lease;  // that its leaders ask for; at most timing::longest_lease
};

}  // namespace bloomery::node
