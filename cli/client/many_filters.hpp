#pragma once

#include "cli/client/key_source.hpp"
#include "cli/client/outcome.hpp"

namespace bloomery {

// For check-many and add-many, whose lines are a filter's name, a tab and a key. A filter that fails is named
// on stderr and stops no other, and the first such error is the outcome.
Result<Outcome> ask_many_filters(const KeyCommand& command, KeySource& source);

}  // namespace bloomery
