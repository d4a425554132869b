#include "node/storage/encoding.hpp"

#include <xxhash.h>

#if defined(__x86_64__)
#include <xxh_x86dispatch.h>  // the same values, with the widest vectors that the processor has
#endif

namespace bloomery::node {

std::uint64_t checksum(std::string_view key, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), XXH3_64bits(key.data(), key.size()));
}

// Version 1 had no byte for the version. The checksum is inverted to say that there is one.
void seal_bytes(std::string_view key, std::string& bytes) {
  bytes.push_back(static_cast<char>(newest_version));
  bytes += codec::raw(~checksum(key, bytes));
}

std::optional<Unsealed> unseal_bytes(std::string_view key, std::string_view sealed) {
  if (sealed.size() <= sizeof(std::uint64_t)) return std::nullopt;
  const std::string_view bytes = sealed.substr(0, sealed.size() - sizeof(std::uint64_t));
  const std::optional<std::uint64_t> stored = codec::from_raw<std::uint64_t>(sealed.substr(bytes.size()));
  const std::uint64_t found = checksum(key, bytes);
  if (stored == found) return Unsealed{oldest_version, bytes};
  const ProtocolVersion version = static_cast<unsigned char>(bytes.back());
  if (stored != ~found || version <= oldest_version) return std::nullopt;
  return Unsealed{version, bytes.substr(0, bytes.size() - 1)};
}

Result<void> check_not_newer(std::string_view key, std::string_view sealed) {
  const std::optional<Unsealed> value = unseal_bytes(key, sealed);
  if (!value || value->version <= newest_version) return {};
  return fail(ErrorCode::incompatible,
              "a stored record was written by a newer version: it has format {}, and this version reads "
              "format {}; use a newer bloomery",
              value->version, newest_version);
}

}  // namespace bloomery::node
