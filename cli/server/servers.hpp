#pragma once

#include "cli/flags/server_options.hpp"
#include "common/base/error.hpp"

namespace bloomery {

// Each runs until SIGTERM or Ctrl-C.
[[nodiscard]] Result<void> run(const ServeOptions& options);
[[nodiscard]] Result<void> run(const NodeOptions& options);
[[nodiscard]] Result<void> run(const RouterOptions& options);

// Gives the exit code, which is 0 if the directory is sound afterwards.
[[nodiscard]] int run(const RepairOptions& options);

}  // namespace bloomery
