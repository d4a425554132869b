#include "common/filter/core/geometry.hpp"

#include <algorithm>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

std::uint64_t LayerGeometry::bytes() const { return kind().model().bytes(*this); }
std::uint64_t LayerGeometry::partition_bytes() const { return bytes() * kind().generations(); }
std::uint32_t LayerGeometry::hashes() const { return kind().model().hashes(*this); }
bool LayerGeometry::from_guava() const { return capacity == max_capacity && kind().can(Capability::guava); }
std::uint64_t LayerGeometry::limit() const { return kind().model().limit(*this); }

std::uint64_t LayerGeometry::room(std::uint64_t count, Overfill overfill) const {
  const std::uint64_t most = overfill == Overfill::allowed ? capacity : limit();
  return most - std::min(most, count);
}

bool LayerGeometry::valid() const {
  return is_known(type) && blocks >= 1 && capacity >= 1 && blocks_per_key >= 1 && kind().model().valid(*this);
}

}  // namespace bloomery::filter
