#pragma once

#include <algorithm>
#include <array>

#include "common/cluster/health.hpp"
#include "common/metrics/families.hpp"

namespace bloomery {

// The metrics of a router's Health. A process has one.
class ClusterMeters {
 public:
  void show(const ClusterView& view, const Health& health) {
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

 private:
  metrics::Gauge healthy_{metrics::cluster_healthy};
  metrics::Gauge version_{metrics::cluster_version};
  metrics::Gauge shards_{metrics::cluster_shards};
  metrics::Gauge under_replicated_{metrics::under_replicated_shards};
  metrics::Gauge leaderless_{metrics::leaderless_shards};
  metrics::Gauge etcd_lost_{metrics::etcd_lost};
  metrics::Gauge etcd_unreachable_{metrics::etcd_unreachable};
  metrics::Gauge etcd_alarms_{metrics::etcd_alarms};

  // By the number of the MemberState.
  std::array<metrics::Gauge, 6> nodes_{metrics::Gauge{metrics::cluster_nodes, {{"state", "up"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "down"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "draining"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "drained"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "unreachable"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "refused"}}}};
};

}  // namespace bloomery
