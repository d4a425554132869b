#include "node/serving/memory_limits.hpp"

#include <algorithm>

namespace bloomery::node {
namespace {

std::uint64_t bytes_here(const Core& core, const Extent& extent) {
  return extent.bytes_on(core.context.self, core.shard, core.context.view->records);
}

}  // namespace

Extent extent_of(const Core& core, PartitionId id, std::uint64_t bytes) {
  const Partition& partition = *core.state().partitions().find(id);
  return Extent::around(core.shard, core.context.view->shards, id.index, partition.goal.partitions,
                        partition.state->bytes() + bytes);
}

std::optional<Error> too_large_to_make(const Core& core, const Extent& extent) {
  const std::uint64_t needed = bytes_here(core, extent);
  const std::uint64_t ceiling = core.context.memory.filter_ceiling();
  return needed > ceiling ? std::optional{out_of_memory(needed, ceiling)} : std::nullopt;
}

std::uint64_t room_to_grow(const Core& core, const Extent& extent) {
  // Its own replies count too when the memory is set aside.
  const std::uint64_t ceiling = core.context.memory.filter_ceiling() / 32 * 31;
  return (ceiling - std::min(ceiling, bytes_here(core, extent))) /
         extent.partitions_on(core.context.self, core.shard, core.context.view->records);
}

std::optional<Error> too_large_to_serve(const Core& core, FilterId filter) {
  const ShardState& state = core.state();
  const std::uint64_t limit = core.context.memory.limit();
  const bool overfull = state.partitions().usage().borrowed_bytes() > 0 || state.bytes() > limit;
  if (!overfull && !core.fetcher.awaits_memory()) return std::nullopt;
  if (!state.knows(filter)) return core.fetcher.obstacle(core, filter);

  const auto held = state.partitions().of(filter);
  if (!overfull || held.empty()) return std::nullopt;
  const std::uint64_t needed = bytes_here(core, extent_of(core, held.front().first));
  return needed > limit ? std::optional{does_not_fit(needed, limit)} : std::nullopt;
}

}  // namespace bloomery::node
