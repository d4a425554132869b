#pragma once

#include <string>

#include "common/base/error.hpp"

namespace bloomery {

// The name, if a filter may have it.
[[nodiscard]] Result<std::string> checked_name(std::string name);

}  // namespace bloomery
