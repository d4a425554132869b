#pragma once

#include <filesystem>

#include "cli/client/outcome.hpp"
#include "cli/client/router_client.hpp"

namespace bloomery {

// Saves every filter that it can, also one that is renamed or replaced meanwhile. The others are named in the
// manifest and in the outcome, which then is a failure.
Result<Outcome> back_up(RouterClient& client, const TransferCommand& command);

[[nodiscard]] bool holds_unfinished_backup(const std::filesystem::path& folder);

}  // namespace bloomery
