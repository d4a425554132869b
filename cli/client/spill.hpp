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

// Waits until the reader of stdout has taken `lines`, the latest that were printed. If it leaves first, the
// rest of them is spilled likewise.
Result<void> await_reader_or_spill(std::string_view lines);

}  // namespace bloomery
