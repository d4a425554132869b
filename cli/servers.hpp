#pragma once

#include "cli/server_options.hpp"
#include "common/base/error.hpp"

namespace bloomery {

// Each runs until SIGTERM or Ctrl-C.
[[nodiscard]] Result<void> run(const ServeOptions& options);
[[nodiscard]] Result<void> run(const NodeOptions& options);
[[nodiscard]] Result<void> run(const RouterOptions& options);

}  // namespace bloomery
