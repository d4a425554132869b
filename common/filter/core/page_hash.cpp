#include "common/filter/core/page_hash.hpp"

#include <xxhash.h>

#include <algorithm>

#include "common/filter/core/geometry.hpp"

namespace bloomery::filter {

std::uint64_t hash_by_pages(const ZeroedMemory& memory, std::size_t bytes) {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (std::size_t at = 0; at < bytes; at += page_bytes) {
    memory.will_touch(1);
    XXH3_64bits_update(&state, memory.data() + at, std::min(page_bytes, bytes - at));
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace bloomery::filter
