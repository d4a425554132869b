#pragma once

#include "cli/client/outcome.hpp"
#include "cli/client/router_client.hpp"

namespace bloomery {

// Succeeds only if every filter that was asked for has the backup's keys under its own name, or was to be
// skipped. It goes on past the others, and names them.
Result<Outcome> restore_backup(RouterClient& client, const TransferCommand& command);

}  // namespace bloomery
