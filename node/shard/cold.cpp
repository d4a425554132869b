#include "node/shard/cold.hpp"

#include <xxhash.h>

#include <array>

namespace bloomery::node {

PartitionSums PartitionSums::of(PartitionId id, std::span<const filter::LayerState> layers,
                                std::uint64_t bloom_digest) {
  const std::array<std::uint64_t, 3> fields{id.filter, id.index, bloom_digest};
  PartitionSums sums{.partitions = 1, .digest = XXH3_64bits(fields.data(), sizeof fields)};
  for (const filter::LayerState& layer : layers) sums.bytes += layer.geometry.bytes();
  // Keys spread evenly, so the first partition speaks for its filter.
  if (id.index == 0 && !layers.empty() && layers.front().count >= layers.front().geometry.capacity) {
    sums.past_capacity = 1;
  }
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
