#pragma once

#include <array>

#include "common/cluster/cluster_view.hpp"
#include "common/metrics/families.hpp"

namespace bloomery::api {

// The metrics of a router's view of its cluster. A process has one.
class ClusterMeters {
 public:
  void show(const ClusterView& view);

 private:
  metrics::Gauge healthy_{metrics::cluster_healthy};
  metrics::Gauge shards_{metrics::cluster_shards};
  metrics::Gauge under_replicated_{metrics::under_replicated_shards};
  metrics::Gauge leaderless_{metrics::leaderless_shards};
  metrics::Gauge etcd_lost_{metrics::etcd_lost};

  // By the number of the MemberState.
  std::array<metrics::Gauge, 4> nodes_{metrics::Gauge{metrics::cluster_nodes, {{"state", "up"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "down"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "draining"}}},
                                       metrics::Gauge{metrics::cluster_nodes, {{"state", "drained"}}}};
};

}  // namespace bloomery::api
