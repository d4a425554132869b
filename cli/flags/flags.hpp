#pragma once

#include <string>
#include <variant>

#include "cli/flags/client_options.hpp"
#include "cli/flags/server_options.hpp"

namespace bloomery {

// Nothing is to run: help or the version was asked for, or the flags are wrong.
struct Exit {
  int code = 0;
  std::string text;

  // Writes the text, to stderr unless the code is 0, and returns the code.
  [[nodiscard]] int report() const;
};

using Invocation = std::variant<Exit, ServeOptions, NodeOptions, RouterOptions, RepairOptions, FilterCommand,
                                KeyCommand, ClaimCommand, RebuildCommand, TransferCommand, ClusterCommand,
                                DropCommand, TemplateCommand, TokenCommand, MigrateCommand>;

// A flag that is left out comes from its environment variable, or else from its default. Wrong flags give
// code 2 and one line.
Invocation parse_flags(int argc, const char* const* argv);

}  // namespace bloomery
