#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace bloomery {

// For a message, of bytes that may be no text. fmt 9's {:?} aborts if they end within a UTF-8 sequence.
[[nodiscard]] inline std::string quote_bytes(std::string_view bytes) {
  std::string text = "\"";
  for (const char byte : bytes) {
    if (const auto value = static_cast<unsigned char>(byte); value >= 0x80) {
      text += fmt::format("\\x{:02x}", value);
    } else {
      const std::string quoted = fmt::format("{:?}", std::string_view{&byte, 1});
      text.append(quoted, 1, quoted.size() - 2);
    }
  }
  return text + '"';
}

}  // namespace bloomery
