#include "common/cluster/embedded_store.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "common/cluster/placement.hpp"

namespace bloomery {

EmbeddedStore::EmbeddedStore(ClusterId cluster, Member self, std::uint32_t shards) {
  ClusterView view{.id = cluster,
                   .shards = shards,
                   .replicas = 1,
                   .founders = {self.id},
                   .alive = {self.id},
                   .cluster_of = {{self.id, cluster}}};
  view.members.push_back(std::move(self));
  view.present = view.members;
  view.target = place(view.members, shards, view.replicas);
  view.records = founding_records(view.target);
  views_.set(std::make_shared<const ClusterView>(std::move(view)));
}

void EmbeddedStore::subscribe(std::function<void(SharedView)> on_view) {
  views_.subscribe(std::move(on_view));
}

void EmbeddedStore::swap(std::vector<RecordSwap> swaps) {
  const std::vector<SwapResult> results = store(swaps);
  for (std::size_t i = 0; i < swaps.size(); ++i) swaps[i].done(results[i]);
  views_.deliver();
}

std::vector<SwapResult> EmbeddedStore::store(const std::vector<RecordSwap>& swaps) {
  const std::lock_guard lock{swapping_};
  ClusterView view = *views_.latest();
  std::vector<SwapResult> results;
  results.reserve(swaps.size());
  for (const RecordSwap& swap : swaps) {
    INVARIANT(swap.shard < view.shards);
    ShardRecord& held = view.records[swap.shard];
    const bool refused = held.newer_than(swap.expected);
    if (!refused) held = swap.next;
    results.push_back({refused ? SwapOutcome::refused : SwapOutcome::swapped, held});
  }
  if (view != *views_.latest()) views_.set(std::make_shared<const ClusterView>(std::move(view)));
  return results;
}

}  // namespace bloomery
