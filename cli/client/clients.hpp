#pragma once

#include <string>

#include "cli/flags/client_options.hpp"

namespace bloomery {

// Each writes its answers or its outcome to stdout, unless an export goes there, and its progress and errors
// to stderr. It returns the exit code.
int run(const FilterCommand& command);
int run(const DropCommand& command);
int run(const TemplateCommand& command);
int run(const TokenCommand& command);
int run(const KeyCommand& command);
int run(const ClaimCommand& command);
int run(const RebuildCommand& command);
int run(const TransferCommand& command);
int run(const ClusterCommand& command);

[[nodiscard]] std::string settings_body(const TypedSettings& settings);

}  // namespace bloomery
