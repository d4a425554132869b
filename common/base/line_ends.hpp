#pragma once

#include <string_view>

namespace bloomery {

// Whether a line of a list, without its LF or CRLF, is most likely lines that end in CR alone. As one key it
// would leave each of them absent. A single CR within a line may be meant, unless the list has no other line.
[[nodiscard]] inline bool has_cr_line_ends(std::string_view line, bool is_only_line) {
  const std::size_t first = line.find('\r');
  return first != line.npos && (is_only_line || line.ends_with('\r') || line.rfind('\r') != first);
}

}  // namespace bloomery
