#pragma once

#include "cli/flags/flag_table.hpp"

// The flags of a server that docs/security.md describes.
namespace bloomery {

enum class ServerRole : std::uint8_t { serve, node, router };

[[nodiscard]] std::vector<Flag> security_flags(Security& security, ServerRole role);

// Whether these may be the values of --token and of --read-token.
[[nodiscard]] Result<void> check_tokens(const std::vector<std::string>& full,
                                        const std::vector<std::string>& read);

// Once the flags are stored: checks that they fit together, and reads the files that they name. Refuses a
// port beyond loopback that no credential guards, unless that was asked for.
[[nodiscard]] Result<void> secure(FrontOptions& front);
[[nodiscard]] Result<void> secure(NodeOptions& node);

}  // namespace bloomery
