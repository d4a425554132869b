#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/time.hpp"
#include "common/protocol/ids.hpp"

// What nodes say to each other for their idle shards and of their disks, from version 2 on. The messages are
// wire format: add at the end. Any may be lost, late or repeated.
namespace bloomery::node {

// Stands for an empty Append. A follower takes it, and so grants a lease, only if it would say just the same.
struct Heartbeat {
  ShardId shard = 0;
  Epoch epoch = 0;
  std::uint64_t version = 0;  // of the record
  LogIndex commit = 0;        // which is the end of the log
  std::uint64_t session = 0;  // the follower's; 0 only asks whether it is back

  bool operator==(const Heartbeat&) const = default;
};

struct Heartbeats {
  NodeId from = 0;
  Instant sent_at;
  Duration lease{};  // how long after that the sender will count on a grant
  std::vector<Heartbeat> shards;
};

struct HeartbeatReply {
  ShardId shard = 0;
  Epoch epoch = 0;
  bool granted = false;  // otherwise it needs an Append
};

struct HeartbeatReplies {
  NodeId from = 0;
  Instant sent_at;  // of the Heartbeats
  std::vector<HeartbeatReply> shards;
};

// How long a node's syncs have taken lately, by which each of the others judges its own (R30).
struct SyncReport {
  NodeId from = 0;
  Duration sync_time{};
  bool asks = false;  // for the others' reports, even if they have nothing to write
  bool slow = false;  // it has found itself so
};

// An idle leader's follower, or an idle follower's leader.
struct IdlePeer {
  NodeId node = 0;
  Heartbeat heartbeat;
  Instant heard_at;                  // by TickClock::awake()
  std::optional<Instant> leased_at;  // when the last lease began that was granted while the replica was idle
  Duration lease{};                  // its length, on a follower

  [[nodiscard]] bool absent() const { return heartbeat.session == 0; }
};

// All that goes on in a replica while it is idle.
struct IdleReplica {
  bool leads = false;
  std::vector<IdlePeer> peers;
  Instant until;  // it needs a tick then, or a heartbeat later
};

}  // namespace bloomery::node
