#pragma once

#include <cstdint>
#include <string_view>

#include "common/cluster/cluster_view.hpp"

namespace bloomery {

enum class MemberState : std::uint8_t {
  up,
  down,
  draining,
  drained,  // holds nothing and is due nothing, whether or not it still runs
};

[[nodiscard]] std::string_view to_string(MemberState state);

[[nodiscard]] MemberState state_of(const ClusterView& view, const Member& member);

// Every shard is fully replicated on live nodes, has elected the leader it should have, and is not due to
// move. A cluster whose store is lost is not healthy: it could not survive a failure.
[[nodiscard]] bool healthy(const ClusterView& view);

}  // namespace bloomery
