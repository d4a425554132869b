#include "node/shard/cold.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>

namespace bloomery::node {

PartitionSums PartitionSums::of(PartitionId id, std::span<const filter::LayerState> layers,
                                std::uint64_t state_digest) {
  const std::array<std::uint64_t, 3> fields{id.filter, id.index, state_digest};
  PartitionSums sums{.partitions = 1, .digest = XXH3_64bits(fields.data(), sizeof fields)};
  for (const filter::LayerState& layer : layers) sums.bytes += layer.geometry.bytes();
  return sums;
}

PartitionSums PartitionSums::of(PartitionId id, const filter::Goal& goal,
                                std::span<const filter::LayerState> layers, std::uint64_t state_digest) {
  PartitionSums sums = of(id, layers, state_digest);
  if (layers.empty()) return sums;
  const filter::Span span = layers.front().geometry.span();
  if (span.depth == 0 ? id.index != 0 : span.prefix != 0) return sums;
  // Keys spread evenly, so the first partition speaks for its filter.
  sums.past_capacity = filter::is_past_capacity(goal, layers) ? 1 : 0;
  return sums;
}

void PartitionSums::operator+=(const PartitionSums& other) {
  partitions += other.partitions;
  bytes += other.bytes;
  past_capacity += other.past_capacity;
  digest += other.digest;
}

void PartitionSums::operator-=(const PartitionSums& other) {
  partitions -= other.partitions;
  bytes -= other.bytes;
  past_capacity -= other.past_capacity;
  digest -= other.digest;
}

}  // namespace bloomery::node
