#pragma once

#include <string>

#include "cli/client/outcome.hpp"

namespace bloomery {

[[nodiscard]] std::string unquoted(const Json& value);

// A line for each field of a JSON object, under the API's name for it.
[[nodiscard]] Outcome fields_of(const std::string& body);

}  // namespace bloomery
