#pragma once

#include <string>

#include "cli/client/commands.hpp"

namespace bloomery {

// Writes the outcome to stdout, and errors to stderr. Returns the exit code.
int run_filter_command(const FilterCommand& command);

[[nodiscard]] std::string settings_body(const TypedSettings& settings);

}  // namespace bloomery
