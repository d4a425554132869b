#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/core.hpp"
#include "node/shard/partitions/extent.hpp"

// Whether a filter fits in this node's memory, with all else gone from it.
namespace bloomery::node {

// The filter whose bits a request reads or changes.
[[nodiscard]] std::optional<FilterId> filter_used_by(const Request& request);

// Of the filter of a resident partition, if that grew by `bytes`, and so did the others.
[[nodiscard]] Extent extent_of(const Core& core, PartitionId id, std::uint64_t bytes = 0);

// out_of_memory if a filter of this size could not be made here.
[[nodiscard]] std::optional<Error> misfit(const Core& core, const Extent& extent);

// How much each partition of such a filter can grow.
[[nodiscard]] std::uint64_t room_to_grow(const Core& core, const Extent& extent);

// out_of_memory if the request is for the keys of a filter that is known not to fit, as after the limit was
// lowered.
[[nodiscard]] std::optional<Error> out_of_reach(const Core& core, const Request& request);

}  // namespace bloomery::node
