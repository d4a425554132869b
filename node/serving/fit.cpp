#include "node/serving/fit.hpp"

#include <algorithm>

#include "node/shard/well_formed.hpp"

namespace bloomery::node {
namespace {

std::uint64_t bytes_here(const Core& core, const Extent& extent) {
  return extent.bytes_on(core.context.self, core.shard, core.context.view->records);
}

std::optional<FilterId> filter_fetched_for(const Request& request) {
  if (const auto* measure = std::get_if<request::Measure>(&request)) return measure->filter.id;
  if (const auto* make = std::get_if<request::MakePartitions>(&request)) return make->descriptor.id;
  return filter_used_by(request);
}

}  // namespace

std::optional<FilterId> filter_used_by(const Request& request) {
  if (const KeyBatch* keys = keys_of(request)) return keys->filter.id;
  if (const auto* read = std::get_if<request::ReadPiece>(&request)) return read->filter.id;
  if (const auto* load = std::get_if<request::LoadPiece>(&request)) return load->filter.id;
  if (const auto* gauge = std::get_if<request::GaugePiece>(&request)) return gauge->load.filter.id;
  if (const auto* unite = std::get_if<request::UnitePiece>(&request)) return unite->load.filter.id;
  return std::nullopt;
}

Extent extent_of(const Core& core, PartitionId id, std::uint64_t bytes) {
  const Partition& partition = *core.state().partitions().find(id);
  return Extent::around(core.shard, core.context.view->shards, id.index, partition.goal.partitions,
                        partition.state->bytes() + bytes);
}

std::optional<Error> misfit(const Core& core, const Extent& extent) {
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

std::optional<Error> out_of_reach(const Core& core, const Request& request) {
  const ShardState& state = core.state();
  const std::uint64_t limit = core.context.memory.limit();
  const bool overfull = state.partitions().usage().borrowed_bytes() > 0 || state.bytes() > limit;
  if (!overfull && !core.fetcher.awaits_memory()) return std::nullopt;
  const std::optional<FilterId> filter = filter_fetched_for(request);
  if (!filter) return std::nullopt;
  if (!state.knows(*filter)) return core.fetcher.obstacle(core, *filter);

  const auto held = state.partitions().of(*filter);
  if (!overfull || held.empty()) return std::nullopt;
  const std::uint64_t needed = bytes_here(core, extent_of(core, held.front().first));
  return needed > limit ? std::optional{does_not_fit(needed, limit)} : std::nullopt;
}

}  // namespace bloomery::node
