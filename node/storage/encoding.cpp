#include "node/storage/encoding.hpp"

#include <xxhash.h>

namespace bloomery::node {

std::uint64_t checksum(std::string_view key, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), XXH3_64bits(key.data(), key.size()));
}

}  // namespace bloomery::node
