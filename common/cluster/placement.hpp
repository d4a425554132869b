#pragma once

#include <cstdint>
#include <vector>

#include "common/cluster/cluster_view.hpp"

namespace bloomery {

// Where each shard should live. Every process must reach the same answer, so it rests only on the members'
// names, zones, `draining` and `absent`, in any order, and a node that takes over a name takes over its
// shards.
//
// A shard's nodes are in distinct zones where there are enough; a member with no zone is alone in its own.
// Within that, loads and leaderships are even. Draining members, and after them absent ones, get nothing
// unless too few others remain. With fewer members than `replicas`, the lists are shorter.
[[nodiscard]] Placement place(const std::vector<Member>& members, std::uint32_t shards,
                              std::uint32_t replicas);

// The record of each shard before its first swap, given the founders' placement.
[[nodiscard]] std::vector<ShardRecord> founding_records(const Placement& placement);

}  // namespace bloomery
