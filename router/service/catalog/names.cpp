#include "router/service/catalog/names.hpp"

#include <simdjson.h>

#include <algorithm>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

// `text` is UTF-8, in which U+0080 to U+009F are C2 80 to C2 9F.
bool has_control_character(std::string_view text) {
  unsigned char previous = 0;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7f || (previous == 0xc2 && byte < 0xa0)) return true;
    previous = byte;
  }
  return false;
}

}  // namespace

Result<void> check_name(std::string_view name) {
  const auto refuse = [](std::string_view cause) {
    return fail(ErrorCode::invalid_request,
                "the name {}; use 1 to {} bytes of UTF-8 without control characters, other than . and ..",
                cause, limits::name_bytes);
  };
  if (name.empty() || name.size() > limits::name_bytes)
    return refuse(fmt::format("has {} bytes", name.size()));
  if (name == "." || name == "..") return refuse(fmt::format("is '{}'", name));
  if (std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; })) return {};
  if (!simdjson::validate_utf8(name)) return refuse("is not UTF-8");
  if (has_control_character(name)) return refuse("has a control character");
  return {};
}

Result<void> check_prefix(std::string_view prefix) {
  if (prefix == "." || prefix == ".." || check_name(prefix)) return {};
  return fail(ErrorCode::invalid_request,
              "the prefix {}; use 1 to {} bytes of UTF-8 without control characters",
              prefix.empty() ? "is empty, and would fit every filter" : "starts no name", limits::name_bytes);
}

Result<std::string> checked_name(std::string name) {
  return check_name(name).map([&name] { return std::move(name); });
}

}  // namespace bloomery
