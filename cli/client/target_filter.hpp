#pragma once

#include <string>
#include <string_view>

#include "cli/client/caller.hpp"

// The filter to which a command sends its keys.
namespace bloomery {

// Makes it if the command asks. Without --follow, pins the caller to it, so that no keys go to one that takes
// its name. Fails now, and not at the first line of a slow pipe, if the router or the filter is not there.
Result<void> prepare_filter(const KeyCommand& command, Caller& caller);

[[nodiscard]] std::string keys_target(const KeyCommand& command, std::string_view route);

// Any other error stays as it is.
[[nodiscard]] Error explain_lost_pin(const KeyCommand& command, const Error& error);

}  // namespace bloomery
