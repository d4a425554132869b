#pragma once

#include <cmath>

#include "common/protocol/operation.hpp"

namespace bloomery::request {

// Sums over some of the filter's partitions in this shard.
struct Measure {
  FilterRef filter;
  std::vector<std::uint32_t> partitions;  // ascending; if none is named, its origins

  using Reply = response::Measurement;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return std::ranges::is_sorted(partitions); }
  void needs(auto& need) const { need.filter(filter.id, Use::layers); }

  Outcome serve(auto& leader) const {
    Reply total{.idle_for = leader.now()};
    for (const auto& [id, partition] : leader.shard().partitions().of(filter.id)) {
      const bool named = std::ranges::binary_search(partitions, id.index);
      if (partitions.empty() ? id.index >= partition.goal.partitions : !named) continue;
      if (partition.generation != filter.generation || !partition.has_bits()) return response::NoPartition{};
      const filter::PartitionState& state = *partition.state;
      const std::vector<filter::LayerState> layers = state.newest_layers();
      total.partitions += 1;
      total.revision += partition.position;
      total.last_add_at = std::max(total.last_add_at, partition.last_add.shown());
      total.idle_for = std::min(total.idle_for, leader.now() - partition.last_add.time);
      total.count += state.count();
      total.bytes += state.bytes();
      total.error_rate_sum += std::ldexp(state.estimated_error_rate(), -layers.front().geometry.depth);
      total.most_layers = std::max(total.most_layers, static_cast<std::uint32_t>(layers.size()));
      for (std::size_t layer = 1; layer < layers.size(); ++layer)
        total.grown_capacity += layers[layer].geometry.limit();
      if (named) total.each.push_back({id.index, state.bytes(), state.count(), leader.is_oversized(id)});
    }
    if (total.partitions < std::max<std::size_t>(partitions.size(), 1)) return response::NoPartition{};
    return total;
  }
};

}  // namespace bloomery::request
