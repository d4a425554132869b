#include "router/http/cluster_meters.hpp"

#include <algorithm>
#include <utility>

#include "common/cluster/health.hpp"

namespace bloomery::api {

void ClusterMeters::show(const ClusterView& view) {
  const auto alive = [&](NodeId node) { return view.alive.contains(node); };
  healthy_.set(healthy(view));
  shards_.set(view.records.size());
  under_replicated_.set(std::ranges::count_if(view.records, [&](const ShardRecord& record) {
    return std::cmp_less(std::ranges::count_if(record.in_sync, alive), view.replicas);
  }));
  leaderless_.set(
      std::ranges::count_if(view.records, [&](const ShardRecord& record) { return !alive(record.leader); }));
  etcd_lost_.set(view.store_lost);
  for (std::size_t state = 0; state < nodes_.size(); ++state) {
    nodes_.at(state).set(std::ranges::count(view.members, static_cast<MemberState>(state),
                                            [&](const Member& member) { return state_of(view, member); }));
  }
}

}  // namespace bloomery::api
