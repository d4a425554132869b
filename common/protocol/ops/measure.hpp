#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::request {

// Sums over the filter's partitions in this shard.
struct Measure {
  FilterRef filter;

  using Reply = response::Measurement;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.filter(filter.id, Use::layers); }

  Outcome serve(auto& leader) const {
    Reply total;
    for (const auto& [id, partition] : leader.shard().partitions().of(filter.id)) {
      if (partition.generation != filter.generation) return response::NoPartition{};
      total.partitions += 1;
      total.revision += partition.position;
      total.count += partition.state->count();
      total.bytes += partition.state->bytes();
      total.error_rate_sum += partition.state->estimated_error_rate();
      const std::vector<filter::LayerState> layers = partition.state->newest_layers();
      total.most_layers = std::max(total.most_layers, static_cast<std::uint32_t>(layers.size()));
      for (std::size_t layer = 1; layer < layers.size(); ++layer) {
        total.grown_capacity += layers[layer].geometry.capacity;
      }
    }
    if (total.partitions == 0) return response::NoPartition{};
    return total;
  }
};

}  // namespace bloomery::request
