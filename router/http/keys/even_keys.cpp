#include <algorithm>
#include <cstdint>
#include <cstring>

#include "common/base/count_bytes.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {
namespace {

// With no branch, for the compiler to make vectors of.
constexpr auto is_special = [](char byte) {
  return (static_cast<unsigned>(static_cast<signed char>(byte) < ' ') | static_cast<unsigned>(byte == '"') |
          static_cast<unsigned>(byte == '\\')) != 0;
};

// False if a separator is not in its place.
bool cut(std::string_view text, std::string_view separator, std::size_t key_bytes, std::string_view* key) {
  std::uint32_t wanted = 0;
  std::uint32_t mask = 0;
  std::memcpy(&wanted, separator.data(), separator.size());
  std::memset(&mask, 0xff, separator.size());
  std::uint32_t differences = 0;
  const char* const last = text.data() + text.size() - key_bytes;
#pragma GCC unroll 4
  for (const char* first = text.data(); first < last; first += key_bytes + separator.size()) {
    std::uint32_t found = 0;
    std::memcpy(&found, first + key_bytes, sizeof found);
    differences |= found ^ wanted;
    *key++ = {first, key_bytes};
  }
  *key = {last, key_bytes};
  return (differences & mask) == 0;
}

}  // namespace

bool read_even_keys(std::string_view text, std::string_view separator, ParsedKeys& batch) {
  const std::string_view start = text.substr(0, limits::key_bytes);
  const auto key_bytes = static_cast<std::size_t>(std::ranges::find_if(start, is_special) - start.begin());
  const std::size_t stride = key_bytes + separator.size();
  const std::size_t count = (text.size() + separator.size()) / stride;
  if (key_bytes == 0 || count * stride != text.size() + separator.size() || count > limits::request_keys)
    return false;
  // If the separators account for every special byte, no key has one.
  if (count > 1 && count_bytes(text, is_special) != (count - 1) * count_bytes(separator, is_special))
    return false;
  if (cut(text, separator, key_bytes, batch.extend(count))) return true;
  batch.keys.clear();
  return false;
}

}  // namespace bloomery::api
