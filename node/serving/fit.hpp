#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/core.hpp"

namespace bloomery::node {

// out_of_memory if a filter would not fit on this node even by itself, with partitions of this size.
[[nodiscard]] std::optional<Error> misfit(const Core& core, ShardId first_shard, std::uint32_t partitions,
                                          std::uint64_t partition_bytes);

// The same, if a resident partition grew by `bytes`, and so did the others of its filter.
[[nodiscard]] std::optional<Error> misfit(const Core& core, PartitionId id, std::uint64_t bytes);

}  // namespace bloomery::node
