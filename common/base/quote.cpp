#include "common/base/quote.hpp"

#include <fmt/core.h>
#include <simdjson.h>

namespace bloomery {

// fmt 9.0 aborts if the bytes end within a UTF-8 sequence. Debian 12's libspdlog holds a copy of that code,
// which the dynamic linker may prefer to the mended one in libfmt.
std::string quote(std::string_view bytes) {
  if (simdjson::validate_utf8(bytes)) return fmt::format("{:?}", bytes);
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
