#pragma once

#include "tests/simulation/simulation.hpp"

namespace bloomery::sim {

// Leaves a new cluster alone until a shard is idle, and then takes that shard from its leader. Once another
// has acknowledged a key, the old leader must not deny it (R10). Throws a Violation.
void depose_an_idle_leader(Simulation& cluster);

}  // namespace bloomery::sim
