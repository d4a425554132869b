#pragma once

#include <string_view>

namespace bloomery {

inline constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
inline constexpr std::string_view utf16le_mark = "\xff\xfe";
inline constexpr std::string_view utf16be_mark = "\xfe\xff";

[[nodiscard]] constexpr std::string_view without_byte_order_mark(std::string_view text) {
  return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

}  // namespace bloomery
