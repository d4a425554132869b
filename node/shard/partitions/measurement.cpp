#include "node/shard/partitions/measurement.hpp"

#include <algorithm>
#include <cmath>

namespace bloomery::node {
namespace {

// docs/memory.md has the measurements behind these two.
constexpr std::uint64_t stored_partition_bytes = 512;
constexpr std::uint64_t stored_bytes_per_bit = 3;

// A page with few bits set is stored as a list of them. A table has no such pages.
std::uint64_t estimated_disk_bytes(const PartitionFigures& partition) {
  std::uint64_t bytes = 0;
  for (const filter::LayerState& layer : partition.layers) {
    const std::uint64_t hashes = layer.geometry.hashes();
    bytes += hashes == 0 ? partition.totals.bytes
                         : std::min(layer.geometry.bytes(), layer.count * hashes * stored_bytes_per_bit);
  }
  return stored_partition_bytes + bytes;
}

void add_partition(response::Measurement& total, const PartitionFigures& partition) {
  const std::vector<filter::LayerState>& layers = partition.layers;
  total.partitions += 1;
  total.revision += partition.position;
  total.count += partition.totals.count;
  total.bytes += partition.totals.bytes;
  total.disk_bytes += estimated_disk_bytes(partition);
  const double fullness = filter::fullness(partition.goal, layers);
  total.fullness = std::max(total.fullness, fullness);
  // Only one that has been overfilled can be above its rate, so that is worked out even if it was not asked
  // for.
  const bool lacks_rate = partition.totals.error_rate == 0 && fullness >= filter::nearly_full;
  const double rate = lacks_rate ? PartitionTotals::of(layers, true).error_rate : partition.totals.error_rate;
  if (partition.transition) {
    const filter::EarlierSettings& earlier = partition.transition->earlier;
    total.earlier_generations = std::max(total.earlier_generations, earlier.generations_in(layers));
    total.error_rate_bound =
        std::max(total.error_rate_bound, earlier.error_rate_bound(partition.goal, layers));
  }
  total.error_rate_sum += std::ldexp(rate, -layers.front().geometry.depth);
  std::uint32_t newest_layers = 0;
  for (const filter::LayerState& layer : layers) {
    const std::uint64_t age = layers.back().generation - layer.generation;
    if (age == 0 && newest_layers++ > 0) total.grown_capacity += layer.geometry.limit();
    if (age >= filter::rotations_per_window) total.aged_count += layer.count - layer.renewed;
  }
  total.most_layers = std::max(total.most_layers, newest_layers);
}

}  // namespace

PartitionTotals PartitionTotals::of(const filter::PartitionState& state, bool with_rate) {
  return {state.count(), state.bytes(), with_rate ? state.estimated_error_rate() : 0};
}

PartitionTotals PartitionTotals::of(std::span<const filter::LayerState> layers, bool with_rate) {
  PartitionTotals totals;
  for (const filter::LayerState& layer : layers) {
    totals.count += layer.count - layer.renewed;
    totals.bytes += layer.geometry.bytes();
    if (with_rate)
      totals.error_rate +=
          (1 - totals.error_rate) * filter::estimated_error_rate(layer.geometry, layer.count);
  }
  return totals;
}

std::optional<PartitionTotals> PartitionTotals::for_header(const Partition& partition) {
  if (!partition.has_bits() || !partition.goal.kind().can(filter::Capability::remove)) return std::nullopt;
  return of(*partition.state, true);
}

response::Measurement measure(std::span<const PartitionFigures> partitions, const request::Measure& request,
                              ShardTime now) {
  response::Measurement total{.idle_for = now};
  for (const PartitionFigures& partition : partitions) {
    total.checked += partition.checked;
    const bool named = std::ranges::binary_search(request.partitions, partition.index);
    if (request.only_checks ||
        (request.partitions.empty() ? partition.index >= partition.goal.partitions : !named))
      continue;
    if (partition.generation != request.filter.generation || partition.layers.empty()) return {};
    add_partition(total, partition);
    total.last_add_at = std::max(total.last_add_at, partition.last_add.shown());
    total.idle_for = std::min(total.idle_for, now - partition.last_add.time);
    if (named && !request.stays_cold)
      total.each.push_back({partition.index, partition.totals.bytes, partition.totals.count});
  }
  return total.partitions < request.partitions.size() ? response::Measurement{} : total;
}

response::Measurement measure(const PartitionTable& table, const request::Measure& request, ShardTime now) {
  std::vector<PartitionFigures> figures;
  for (const auto& [id, partition] : table.of(request.filter.id)) {
    PartitionFigures& one = figures.emplace_back(PartitionFigures{.index = id.index,
                                                                  .generation = partition.generation,
                                                                  .goal = partition.goal,
                                                                  .position = partition.position,
                                                                  .checked = partition.checked,
                                                                  .last_add = partition.last_add,
                                                                  .transition = partition.transition()});
    if (!partition.has_bits()) continue;
    one.layers = partition.state->layers();
    one.totals = PartitionTotals::of(
        *partition.state, !request.skips_rate || partition.goal.kind().can(filter::Capability::remove));
  }
  return measure(figures, request, now);
}

}  // namespace bloomery::node
