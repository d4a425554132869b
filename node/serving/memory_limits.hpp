#pragma once

#include <cstdint>
#include <optional>

#include "node/shard/partitions/extent.hpp"
#include "node/state_machine/hosted_shard.hpp"

// Whether a filter fits in this node's memory, with all else gone from it.
namespace bloomery::node {

// Of the filter of a resident partition, if that grew by `bytes`, and so did the others.
[[nodiscard]] Extent extent_of(const HostedShard& shard, PartitionId id, std::uint64_t bytes = 0);

// out_of_memory if a filter of this size could not be made here.
[[nodiscard]] std::optional<Error> too_large_to_make(const HostedShard& shard, const Extent& extent);

// How much each partition of such a filter can grow.
[[nodiscard]] std::uint64_t room_to_grow(const HostedShard& shard, const Extent& extent);

// out_of_memory if the filter is known not to fit, as after the limit was lowered.
[[nodiscard]] std::optional<Error> too_large_to_serve(const HostedShard& shard, FilterId filter);

}  // namespace bloomery::node
