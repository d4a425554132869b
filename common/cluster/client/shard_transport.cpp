#include "common/cluster/client/shard_transport.hpp"

namespace bloomery {

ClusterId cluster_to_reach(const ClusterView& view) {
  if (view.founded()) return view.id;
  ClusterId only = 0;
  for (const auto& [node, cluster] : view.cluster_of) {
    if (cluster == 0 || cluster == only) continue;
    if (only != 0) return 0;
    only = cluster;
  }
  return only;
}

}  // namespace bloomery
