#include "router/cluster/cluster_meters.hpp"

#include <algorithm>

namespace bloomery {

void ClusterMeters::show(const ClusterView& view, const Health& health) {
  healthy_.set(health.healthy);
  version_.set(view.founded() ? view.version : 0);
  shards_.set(health.shards.size());
  under_replicated_.set(std::ranges::count(health.shards, true, &Health::Shard::under_replicated));
  leaderless_.set(std::ranges::count(health.shards, false, &Health::Shard::available));
  etcd_lost_.set(view.store_lost);
  etcd_unreachable_.set(health.etcd && !health.etcd->reachable);
  etcd_alarms_.set(health.etcd ? health.etcd->alarms.size() : 0);
  for (std::size_t state = 0; state < nodes_.size(); ++state) {
    nodes_.at(state).set(
        std::ranges::count(health.nodes, static_cast<MemberState>(state), &Health::Node::state));
  }
}

}  // namespace bloomery
