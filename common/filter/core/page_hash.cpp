#include <xxhash.h>

#include "common/filter/core/paged_memory.hpp"

namespace bloomery::filter {

// So that the lender hears of a page at a time.
std::uint64_t PagedMemory::digest_by_pages() const {
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  for (std::uint32_t index = 0; index * page_bytes < size(); ++index) {
    const std::span bytes = page(index);
    XXH3_64bits_update(&state, bytes.data(), bytes.size());
  }
  return XXH3_64bits_digest(&state);
}

}  // namespace bloomery::filter
