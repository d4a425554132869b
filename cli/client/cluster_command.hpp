#pragma once

#include "cli/flags.hpp"

namespace bloomery {

// Writes the outcome to stdout, and progress and errors to stderr. Returns the exit code: 0, or 1 for a
// failure or for replicas that were not all found equal.
int run_cluster_command(const ClusterCommand& command);

}  // namespace bloomery
