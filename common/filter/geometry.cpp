#include "common/filter/geometry.hpp"

#include <climits>

namespace bloomery::filter {

bool LayerGeometry::valid() const {
  // Keeps a page's number within 32 bits.
  constexpr std::uint64_t max_blocks = std::uint64_t{1} << 40;
  // Every key taken sets a bit, so a layer with fewer bits than its capacity could never fill.
  return blocks <= max_blocks && capacity >= 1 && capacity <= bytes() * CHAR_BIT && blocks_per_key >= 1 &&
         blocks_per_key <= max_blocks_per_key;
}

}  // namespace bloomery::filter
