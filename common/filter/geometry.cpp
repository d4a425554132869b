#include "common/filter/geometry.hpp"

#include <climits>

namespace bloomery::filter {

bool LayerGeometry::valid() const {
  if (!is_known(type) || blocks < 1 || capacity < 1 || blocks_per_key < 1) return false;
  if (type == Type::classic) {
    return blocks <= max_classic_blocks && capacity <= max_capacity && blocks_per_key <= max_classic_hashes;
  }
  // Keeps a page's number within 32 bits.
  constexpr std::uint64_t max_blocks = std::uint64_t{1} << 40;
  // Every key taken sets a bit, so a layer with fewer bits than its capacity could never fill.
  return blocks <= max_blocks && capacity <= bytes() * CHAR_BIT && blocks_per_key <= max_blocks_per_key;
}

}  // namespace bloomery::filter
