#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"

namespace bloomery {

// The name, if a filter may have it.
[[nodiscard]] Result<std::string> checked_name(std::string name);
[[nodiscard]] Result<void> check_name(std::string_view name);

}  // namespace bloomery
