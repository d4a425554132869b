#pragma once

#include <string>

#include "common/base/error.hpp"
#include "common/cluster/cluster_view.hpp"

namespace bloomery {

// The refusal of what the cluster's version cannot do yet (R21).
[[nodiscard]] inline Error needs_upgrade(const ClusterView& view) {
  std::string names;
  for (const Member& member : view.members) {
    if (member.version < newest_version) names += (names.empty() ? "" : ", ") + member.name;
  }
  if (names.empty()) return {ErrorCode::unavailable, "the cluster's version is about to rise; try again"};
  return make_error(ErrorCode::incompatible, "this needs version {} on every node; upgrade {}",
                    newest_version, names);
}

}  // namespace bloomery
