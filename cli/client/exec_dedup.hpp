#pragma once

#include "cli/client/caller.hpp"
#include "cli/client/key_source.hpp"

namespace bloomery {

// `dedup --exec`. A line is added only after a command has read it and succeeded, and no command runs past
// the claims on its lines. Succeeds when every line has been handled, here or elsewhere. Ends at the first
// failure, or at a signal that is held.
Result<void> dedup_into_command(const ClaimCommand& command, KeySource& source, Caller& caller);

}  // namespace bloomery
