#include "node/serving/memory_limits.hpp"

#include <algorithm>

namespace bloomery::node {
namespace {

std::uint64_t bytes_here(const HostedShard& shard, const Extent& extent) {
  return extent.bytes_on(shard.context.self, shard.id, shard.context.view->records);
}

}  // namespace

Extent extent_of(const HostedShard& shard, PartitionId id, std::uint64_t bytes) {
  const Partition& partition = *shard.state().partitions().find(id);
  return Extent::around(shard.id, shard.context.view->shards, id.index, partition.goal.partitions,
                        partition.state->bytes() + bytes);
}

std::optional<Error> too_large_to_make(const HostedShard& shard, const Extent& extent) {
  const std::uint64_t needed = bytes_here(shard, extent);
  const std::uint64_t ceiling = shard.context.memory.filter_ceiling();
  return needed > ceiling ? std::optional{out_of_memory(needed, ceiling)} : std::nullopt;
}

std::uint64_t room_to_grow(const HostedShard& shard, const Extent& extent) {
  // Its own replies count too when the memory is set aside.
  const std::uint64_t ceiling = shard.context.memory.filter_ceiling() / 32 * 31;
  return (ceiling - std::min(ceiling, bytes_here(shard, extent))) /
         extent.partitions_on(shard.context.self, shard.id, shard.context.view->records);
}

std::optional<Error> too_large_to_serve(const HostedShard& shard, FilterId filter) {
  const ShardState& state = shard.state();
  const std::uint64_t limit = shard.context.memory.limit();
  const bool overfull = state.partitions().usage().borrowed_bytes() > 0 || state.bytes() > limit;
  if (!overfull && !shard.machine.cache().fetcher.awaits_memory()) return std::nullopt;
  if (!state.knows(filter)) return shard.machine.cache().fetcher.obstacle(filter);

  const auto held = state.partitions().of(filter);
  if (!overfull || held.empty()) return std::nullopt;
  const std::uint64_t needed = bytes_here(shard, extent_of(shard, held.front().first));
  return needed > limit ? std::optional{does_not_fit(needed, limit)} : std::nullopt;
}

}  // namespace bloomery::node
