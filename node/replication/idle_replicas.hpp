#pragma once

#include <map>
#include <optional>
#include <vector>

#include "node/replication/replica_context.hpp"

namespace bloomery::node {

// Stands in for the replicas of one thread that have nothing to do, so that they need no ticks and no
// messages of their own. It sends and takes their heartbeats, one message for each node. Every lease is still
// one shard's, and a replica learns of those that were granted meanwhile before it handles any event (R10).
class IdleReplicas {
 public:
  explicit IdleReplicas(const ReplicaContext& context) : context_(context), idle_(context.view->shards) {}

  void add(ShardId shard, IdleReplica replica) { idle_.at(shard) = std::move(replica); }

  // For Replica::wake(). The shard must be idle.
  [[nodiscard]] IdleReplica remove(ShardId shard);

  // These two give false if the shard is not idle, or must wake to handle it.
  [[nodiscard]] bool on_heartbeat(const Heartbeats& all, const Heartbeat& heartbeat, Instant now);
  [[nodiscard]] bool on_reply(const HeartbeatReplies& all, const HeartbeatReply& reply);

  // Sends the heartbeats, if they are due. Gives the shards that must wake, because their time has come or a
  // peer has fallen silent.
  [[nodiscard]] std::vector<ShardId> on_tick(std::map<NodeId, Heartbeats>& out) const;

 private:
  [[nodiscard]] IdlePeer* peer(ShardId shard, NodeId node, bool leads);

  const ReplicaContext& context_;
  std::vector<std::optional<IdleReplica>> idle_;  // by shard
};

}  // namespace bloomery::node
