#include "common/filter/core/geometry.hpp"

#include <algorithm>
#include <climits>

namespace bloomery::filter {

// The keys that set half of the bits, for a rate of 2^-hashes. This is error_model.hpp in whole numbers (R7).
std::uint64_t LayerGeometry::limit() const {
  if (!from_guava()) return capacity;
  const std::uint64_t bits = bytes() * CHAR_BIT;
  const std::uint64_t hashes = blocks_per_key;
  const std::uint64_t shift = std::min<std::uint64_t>(hashes, 40);
  const std::uint64_t keys = bits * 693'147 / 1'000'000 / hashes;
  const std::uint64_t uncounted = (keys * 100 / (100 + 69 * hashes)) >> shift;
  // What makes up for unlucky steps, as long as they are a small part of the rate.
  const std::uint64_t margin = std::min((std::uint64_t{2} << shift) / hashes, keys / 5) / hashes;
  return keys - std::min(keys, uncounted + margin + 2) + 1;
}

std::uint64_t LayerGeometry::room(std::uint64_t count, Overfill overfill) const {
  const std::uint64_t most = overfill == Overfill::allowed ? capacity : limit();
  return most - std::min(most, count);
}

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
