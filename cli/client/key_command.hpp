#pragma once

#include "cli/client/commands.hpp"

namespace bloomery {

// Writes the answers to stdout as they come, and progress and errors to stderr. Returns the exit code.
int run_key_command(const KeyCommand& command);

}  // namespace bloomery
