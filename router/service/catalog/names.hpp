#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace bloomery {

// The name, if a filter may have it.
[[nodiscard]] Result<std::string> checked_name(std::string name);
[[nodiscard]] Result<void> check_name(std::string_view name);

// Whether it is the start of some names, and not of all.
[[nodiscard]] Result<void> check_prefix(std::string_view prefix);

}  // namespace bloomery
