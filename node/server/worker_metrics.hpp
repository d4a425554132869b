#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "common/metrics/families.hpp"
#include "node/serving/host.hpp"

namespace bloomery::node {

// The figures of one loop's shards.
class WorkerMetrics {
 public:
  // A sample looks at every shard, and would otherwise be much of an idle node's work.
  [[nodiscard]] static Duration sample_period(std::uint32_t shards) {
    return std::max<Duration>(250ms, shards * 1ms);
  }

  explicit WorkerMetrics(const std::map<ShardId, RecoveredShard>& shards);

  void add_shard(ShardId shard) { shards_.push_back({.id = shard}); }
  void count(const Call& call);

  // Its time depends on the number of shards, not of filters.
  void sample(const Host& host);

 private:
  // There may be millions of filters, so each sample goes on with a count that the last one left.
  struct CapacityScan {
    FilterId next = 0;
    std::uint64_t so_far = 0;
    std::uint64_t past_capacity = 0;  // as of the last count that ended

    void advance(const ShardState& state, std::size_t steps);
  };

  struct Shard {
    ShardId id = 0;
    Epoch last_led = 0;
    CapacityScan scan;
  };

  std::vector<Shard> shards_;
  std::vector<std::optional<metrics::Counter>> keys_;  // by the place of their operation in Request
  metrics::Counter elections_{metrics::elections};
  SplitCounts counted_splits_;
  metrics::Counter splits_done_{metrics::splits, {{"outcome", "done"}}};
  metrics::Counter splits_abandoned_{metrics::splits, {{"outcome", "abandoned"}}};
  CacheCounts counted_cache_;
  metrics::Counter filters_read_{metrics::cold_reads, {{"of", "filter"}}};
  metrics::Counter names_read_{metrics::cold_reads, {{"of", "name"}}};
  metrics::Counter filters_evicted_{metrics::evictions, {{"of", "filter"}}};
  metrics::Counter names_evicted_{metrics::evictions, {{"of", "name"}}};
  RepairCounts counted_repairs_;
  metrics::Counter from_memory_{metrics::scrub_damage, {{"repair", "memory"}}};
  metrics::Counter from_peer_{metrics::scrub_damage, {{"repair", "peer"}}};
  metrics::Counter unrepaired_{metrics::scrub_damage, {{"repair", "none"}}};
  metrics::Gauge led_{metrics::node_shards, {{"role", "leader"}}};
  metrics::Gauge followed_{metrics::node_shards, {{"role", "follower"}}};
  metrics::Gauge out_of_sync_{metrics::node_shards, {{"role", "out_of_sync"}}};
  metrics::Gauge damaged_{metrics::node_shards, {{"role", "damaged"}}};
  metrics::Gauge under_replicated_{metrics::node_under_replicated_shards};
  metrics::Gauge lag_{metrics::replication_lag};
  metrics::Gauge filters_{metrics::filters};
  metrics::Gauge past_capacity_{metrics::filters_past_capacity};
};

}  // namespace bloomery::node
