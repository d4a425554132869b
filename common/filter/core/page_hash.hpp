#pragma once

#include <cstddef>
#include <cstdint>

#include "common/filter/core/zeroed_memory.hpp"

namespace bloomery::filter {

// The XXH3 of the first `bytes`, of which its lender hears a page at a time.
[[nodiscard]] std::uint64_t hash_by_pages(const ZeroedMemory& memory, std::size_t bytes);

}  // namespace bloomery::filter
