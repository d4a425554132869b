#pragma once

#include "cli/client/commands.hpp"

namespace bloomery {

// Writes the outcome to stdout, unless an export goes there, and progress and errors to stderr. Returns the
// exit code.
int run_transfer_command(const TransferCommand& command);

}  // namespace bloomery
