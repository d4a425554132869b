#pragma once

#include <optional>

#include "common/cluster/cluster_view.hpp"
#include "common/protocol/partition_map.hpp"

namespace bloomery {

// A split of a partition that answers, with each half in the shard where it evens the filter best: over the
// nodes that hold it, then over those that lead it, then over the shards. Empty if no shard seems to serve.
[[nodiscard]] std::optional<Split> place_split(const Descriptor& filter, std::uint32_t partition,
                                               const ClusterView& view);

}  // namespace bloomery
