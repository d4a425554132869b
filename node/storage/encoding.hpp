#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.hpp"
#include "common/wire/versioned.hpp"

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

// Appends the version and the checksum to an encoding.
void seal_bytes(std::string_view key, std::string& bytes);
constexpr std::size_t seal_size = 1 + sizeof(std::uint64_t);

template <class T>
[[nodiscard]] std::string seal(std::string_view key, const T& value, std::size_t expected_bytes = 0) {
  std::string sealed = codec::encode(value, expected_bytes);
  seal_bytes(key, sealed);
  return sealed;
}

struct Unsealed {
  ProtocolVersion version = 0;
  std::string_view bytes;
};

// Empty if it fails its checksum.
[[nodiscard]] std::optional<Unsealed> unseal_bytes(std::string_view key, std::string_view sealed);

struct Entry;
struct Identity;
struct CatalogEntry;
struct LogMeta;
namespace checkpoint {
struct Header;
struct Summary;
}  // namespace checkpoint

// How version 1 stored a T, if it did, and always in the same way.
using OldLayout = std::optional<wire::Layout>;
template <class T>
inline constexpr OldLayout old_layout;
template <>
inline constexpr OldLayout old_layout<Identity> = wire::Layout::identity;
template <>
inline constexpr OldLayout old_layout<std::vector<std::shared_ptr<const Entry>>> = wire::Layout::log_run;
template <>
inline constexpr OldLayout old_layout<LogMeta> = wire::Layout::log_meta;
template <>
inline constexpr OldLayout old_layout<CatalogEntry> = wire::Layout::listing;
template <>
inline constexpr OldLayout old_layout<checkpoint::Header> = wire::Layout::header;
template <>
inline constexpr OldLayout old_layout<checkpoint::Summary> = wire::Layout::summary;

// Of any version so far.
template <class T>
[[nodiscard]] std::optional<T> unseal(std::string_view key, std::string_view sealed,
                                      OldLayout layout = old_layout<T>) {
  const std::optional<Unsealed> value = unseal_bytes(key, sealed);
  if (!value || value->version > newest_version) return std::nullopt;
  if (layout) return wire::decode<T>(value->version, *layout, value->bytes);
  return value->version == oldest_version ? std::nullopt : codec::decode<T>(value->bytes);
}

// For a value that unseal() refuses: an error if it is whole and of a later version, which is no damage
// (R21).
[[nodiscard]] Result<void> check_not_newer(std::string_view key, std::string_view sealed);

}  // namespace bloomery::node
