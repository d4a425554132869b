#include "node/storage/encoding.hpp"

#include <xxhash.h>

#if defined(__x86_64__)
#include <xxh_x86dispatch.h>  // the same values, with the widest vectors that the processor has
#endif

namespace bloomery::node {

std::uint64_t checksum(std::string_view key, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), XXH3_64bits(key.data(), key.size()));
}

}  // namespace bloomery::node
