#pragma once

#include <array>

#include "common/cluster/health.hpp"
#include "common/metrics/families.hpp"

namespace bloomery {

// The metrics of a router's Health. A process has one.
class ClusterMeters {
 public:
  void show(const ClusterView& view, const Health& health);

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
