#include "node/replication/idle_replicas.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"

namespace bloomery::node {

IdleReplica IdleReplicas::remove(ShardId shard) {
  std::optional<IdleReplica> replica = std::exchange(idle_.at(shard), std::nullopt);
  INVARIANT(replica.has_value());
  return *std::move(replica);
}

IdlePeer* IdleReplicas::peer(ShardId shard, NodeId node, bool leads) {
  if (shard >= idle_.size()) return nullptr;
  std::optional<IdleReplica>& replica = idle_[shard];
  if (!replica || replica->leads != leads) return nullptr;
  const auto found = std::ranges::find(replica->peers, node, &IdlePeer::node);
  return found == replica->peers.end() ? nullptr : &*found;
}

bool IdleReplicas::on_heartbeat(const Heartbeats& all, const Heartbeat& heartbeat, Instant now) {
  IdlePeer* leader = peer(heartbeat.shard, all.from, false);
  if (leader == nullptr || leader->heartbeat != heartbeat) return false;
  leader->heard_at = context_.time.awake();
  leader->leased_at = now;
  leader->lease = all.lease;
  return true;
}

bool IdleReplicas::on_reply(const HeartbeatReplies& all, const HeartbeatReply& reply) {
  IdlePeer* follower = peer(reply.shard, all.from, true);
  if (follower == nullptr || !reply.granted || follower->heartbeat.epoch != reply.epoch || follower->absent())
    return false;
  follower->heard_at = context_.time.awake();
  follower->leased_at = std::max(follower->leased_at.value_or(all.sent_at), all.sent_at);
  return true;
}

std::vector<ShardId> IdleReplicas::on_tick(std::map<NodeId, Heartbeats>& out) const {
  if (!context_.time.heartbeat_due()) return {};
  const Instant now = context_.time.now();
  std::vector<ShardId> waking;
  for (ShardId shard = 0; shard < idle_.size(); ++shard) {
    const std::optional<IdleReplica>& replica = idle_[shard];
    if (!replica) continue;
    bool wakes = now >= replica->until;
    for (const IdlePeer& peer : replica->peers) {
      wakes = wakes || (!peer.absent() && context_.time.since(peer.heard_at) >= timing::idle_silence);
      if (!replica->leads) continue;
      Heartbeats& heartbeats = out[peer.node];
      if (heartbeats.shards.empty()) heartbeats = {context_.self, now, context_.options.lease};
      heartbeats.shards.push_back(peer.heartbeat);
    }
    if (wakes) waking.push_back(shard);
  }
  return waking;
}

}  // namespace bloomery::node
