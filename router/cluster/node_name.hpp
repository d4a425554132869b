#pragma once

#include <fmt/core.h>

#include <string>

#include "common/cluster/cluster_view.hpp"

namespace bloomery {

// A record can name a node that is no member, and then its id has to do.
[[nodiscard]] inline std::string node_name(const ClusterView& view, NodeId node) {
  const Member* member = view.member(node);
  return member != nullptr ? member->name : fmt::format("{:016x}", node);
}

}  // namespace bloomery
