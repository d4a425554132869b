#include "node/server/worker_metrics.hpp"

#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <limits>
#include <utility>

namespace bloomery::node {
namespace {

constexpr std::size_t scan_steps_per_sample = 2048;

struct Tally {
  std::uint64_t led = 0;
  std::uint64_t followed = 0;
  std::uint64_t out_of_sync = 0;
  std::uint64_t damaged = 0;
  std::uint64_t under_replicated = 0;
  std::uint64_t filters = 0;
  std::uint64_t past_capacity = 0;
  LogIndex lag = 0;
};

}  // namespace

void WorkerMetrics::CapacityScan::advance(const ShardState& state, std::size_t steps) {
  const auto& partitions = state.partitions().resident();
  auto at = partitions.lower_bound({next, 0});
  for (; at != partitions.end() && steps > 0; --steps) {
    const FilterId filter = at->first.filter;
    so_far += PartitionSums::of(at->first, at->second.goal, at->second.state->layers(), 0).past_capacity;
    if (++at != partitions.end() && at->first.filter == filter) {
      at = partitions.upper_bound({filter, std::numeric_limits<std::uint32_t>::max()});
    }
  }
  next = at == partitions.end() ? 0 : at->first.filter;
  if (at == partitions.end())
    past_capacity = std::exchange(so_far, 0) + state.partitions().cold().past_capacity;
}

WorkerMetrics::WorkerMetrics(const std::map<ShardId, RecoveredShard>& shards) {
  for (const auto& [id, recovered] : shards) add_shard(id);
  boost::mp11::mp_for_each<Request>([this]<class Op>(const Op& /*op*/) {
    auto& counter = keys_.emplace_back();
    if constexpr (KeyOperation<Op> || Op::traits.body == request::with_shares)
      counter.emplace(metrics::node_keys, metrics::Labels{{"operation", Op::name}});
  });
}

void WorkerMetrics::count(const Call& call) {
  const auto count_keys = [&]<class Op>(const Op& op) {
    if constexpr (KeyOperation<Op>) keys_[call.request->index()]->add(op.keys.size());
    if constexpr (Op::traits.body == request::with_shares)
      keys_[call.request->index()]->add(op.keys.hashes.size());
  };
  std::visit(count_keys, *call.request);
}

void WorkerMetrics::sample(const Host& host) {
  Tally tally;
  for (Shard& shard : shards_) {
    const HostedShard& hosted = host.shard(shard.id);
    const Leader* leader = hosted.replica.leader();
    if (leader == nullptr || !hosted.machine.loaded()) {
      shard.scan = {};
      if (!hosted.replica.copy().damage().empty()) {
        ++tally.damaged;
      } else if (hosted.record().includes(hosted.context.self)) {
        ++tally.followed;
      } else if (hosted.replica.group().targets(hosted.context.self)) {
        ++tally.out_of_sync;
      }
      continue;
    }
    ++tally.led;
    if (std::exchange(shard.last_led, hosted.record().epoch) != hosted.record().epoch) elections_.add();
    if (hosted.record().in_sync.size() < host.view().replicas) ++tally.under_replicated;
    tally.lag = std::max(tally.lag, leader->lag());
    tally.filters += hosted.state().catalog().size();
    shard.scan.advance(hosted.state(), scan_steps_per_sample / shards_.size());
    tally.past_capacity += shard.scan.past_capacity;
  }
  const SplitCounts before = std::exchange(counted_splits_, host.splits());
  splits_done_.add(counted_splits_.done - before.done);
  splits_abandoned_.add(counted_splits_.abandoned - before.abandoned);
  const CacheCounts earlier = std::exchange(counted_cache_, host.cache_counts());
  filters_read_.add(counted_cache_.filters_read - earlier.filters_read);
  names_read_.add(counted_cache_.names_read - earlier.names_read);
  filters_evicted_.add(counted_cache_.filters_evicted - earlier.filters_evicted);
  names_evicted_.add(counted_cache_.names_evicted - earlier.names_evicted);
  const RepairCounts repaired = std::exchange(counted_repairs_, host.repairs());
  from_memory_.add(counted_repairs_.from_memory - repaired.from_memory);
  from_peer_.add(counted_repairs_.from_peer - repaired.from_peer);
  unrepaired_.add(counted_repairs_.impossible - repaired.impossible);
  led_.set(tally.led);
  followed_.set(tally.followed);
  out_of_sync_.set(tally.out_of_sync);
  damaged_.set(tally.damaged);
  under_replicated_.set(tally.under_replicated);
  lag_.set(tally.lag);
  filters_.set(tally.filters);
  past_capacity_.set(tally.past_capacity);
}

}  // namespace bloomery::node
