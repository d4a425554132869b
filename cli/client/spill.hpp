#pragma once

#include <string>
#include <string_view>

#include "common/base/error.hpp"

// A key is called new only once, so the lines that tell of a write cannot be had again.
namespace bloomery {

// Keeps them in a file that only this user may read, or else on stderr. Gives the place, as in `in "/tmp/x"`.
[[nodiscard]] std::string spill(std::string_view lines);

// Writes to stdout. If that fails, it spills each line that did not get out whole, and the error says where.
Result<void> print_or_spill(std::string_view lines);

}  // namespace bloomery
