#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>

#include "common/cluster/cluster_view.hpp"
#include "node/replication/heartbeats.hpp"
#include "node/replication/messages.hpp"
#include "node/replication/tick_clock.hpp"

namespace bloomery::node {

// A compare-and-swap of a shard's record in the ConfigStore.
struct Swap {
  ShardId shard = 0;
  std::uint64_t serial = 0;
  ShardRecord expected;
  ShardRecord next;
};

enum class Severity : std::uint8_t { debug, info, warning };

// Takes what replicas have decided, for a shell to carry out later. It never calls back.
class ReplicaOutput {
 public:
  virtual void send(NodeId to, Envelope envelope) = 0;
  virtual void submit(ShardId shard, std::uint64_t serial, LogJob job) = 0;
  virtual void swap(Swap swap) = 0;
  virtual void report(ShardId shard, Severity severity, std::string text) = 0;  // to the operator

 protected:
  ~ReplicaOutput() = default;
};

// What the leaders on one thread have under way for followers that are catching up.
struct CatchUpLoad {
  std::size_t snapshots = 0;
  std::map<NodeId, std::uint64_t> bytes_in_flight;  // by follower
  Instant next_paced_copy;                          // by time.awake()
};

// What the replicas on one thread share.
struct ReplicaContext {
  NodeId self = 0;
  ReplicationOptions options;
  TickClock time;
  SharedView view;
  std::mt19937_64 random;
  ReplicaOutput& output;

  Condition condition;
  CatchUpLoad catch_up;
  std::uint64_t last_serial = 0;
  std::map<NodeId, Instant> disconnected_at;  // by time.awake()

  // Odd, and so never 0.
  [[nodiscard]] std::uint64_t random_id() { return random() | 1U; }

  // Names a disk job or a swap, so that its result can be told from a stale one.
  [[nodiscard]] std::uint64_t next_serial() { return ++last_serial; }
};

}  // namespace bloomery::node
