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

void EmbeddedStore::swap(ShardId shard, const ShardRecord& expected, const ShardRecord& next,
                         std::function<void(SwapResult)> done) {
  done(store(shard, expected, next));
  views_.deliver();
}

SwapResult EmbeddedStore::store(ShardId shard, const ShardRecord& expected, const ShardRecord& next) {
  const std::lock_guard lock{swapping_};
  const SharedView held = views_.latest();
  INVARIANT(shard < held->shards);
  if (held->records[shard].newer_than(expected)) return {SwapOutcome::refused, held->records[shard]};
  auto view = std::make_shared<ClusterView>(*held);
  view->records[shard] = next;
  views_.set(std::move(view));
  return {SwapOutcome::swapped, next};
}

}  // namespace bloomery
