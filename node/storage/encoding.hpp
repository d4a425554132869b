#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/base/codec.hpp"

// How keys and values are spelt in both databases.
namespace bloomery::node {

// Numbers are big-endian, so that keys sort as their parts do.
template <std::integral... Parts>
[[nodiscard]] std::string make_key(Parts... parts) {
  std::string key;
  const auto append = [&key](auto part) {
    for (std::size_t byte = sizeof part; byte-- > 0;) key.push_back(static_cast<char>(part >> (8 * byte)));
  };
  (append(parts), ...);
  return key;
}

// Seeded by the key, so that a value found under another key fails it.
[[nodiscard]] std::uint64_t checksum(std::string_view key, std::string_view bytes);

// The value's encoding, then its checksum.
template <class T>
[[nodiscard]] std::string seal(std::string_view key, const T& value, std::size_t expected_bytes = 0) {
  std::string sealed;
  sealed.reserve(expected_bytes);
  codec::append(sealed, value);
  codec::append(sealed, checksum(key, sealed));
  return sealed;
}

template <class T>
[[nodiscard]] std::optional<T> unseal(std::string_view key, std::string_view sealed) {
  if (sealed.size() < sizeof(std::uint64_t)) return std::nullopt;
  const std::string_view bytes = sealed.substr(0, sealed.size() - sizeof(std::uint64_t));
  if (codec::decode<std::uint64_t>(sealed.substr(bytes.size())) != checksum(key, bytes)) return std::nullopt;
  return codec::decode<T>(bytes);
}

}  // namespace bloomery::node
