#pragma once

#include "cli/server_options.hpp"

namespace bloomery {

// Gives the exit code, which is 0 if the directory is sound afterwards.
[[nodiscard]] int run_repair(const RepairOptions& options);

}  // namespace bloomery
