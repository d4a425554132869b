#pragma once

#include "cli/client/caller.hpp"
#include "cli/client/outcome.hpp"

namespace bloomery {

[[nodiscard]] Result<Outcome> show_usage(Caller& caller, const FilterCommand& command);

// A list with --sort: a table, and the totals of all the filters under the prefix.
[[nodiscard]] Result<Outcome> rank_filters(Caller& caller, const FilterCommand& command);

}  // namespace bloomery
