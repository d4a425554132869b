#pragma once

#include <optional>
#include <span>
#include <string>

#include "tests/simulation/node_process.hpp"

namespace bloomery::sim {

// The first thing that sets a cluster apart from one at rest, if anything does. `nodes` are its members.
// Throws a Violation for what no waiting can mend.
[[nodiscard]] std::optional<std::string> find_ailment(const ClusterView& view,
                                                      std::span<const NodeProcess* const> nodes);

}  // namespace bloomery::sim
