#include "common/filter/core/filter_kind.hpp"

#include <algorithm>
#include <utility>

#include "common/filter/core/expect.hpp"

namespace bloomery::filter {

bool is_known(Type type) { return static_cast<std::size_t>(type) < all_kinds().size(); }

const FilterKind& kind_of(Type type) {
  expect(is_known(type), "a known type");
  return *all_kinds()[static_cast<std::size_t>(type)];
}

std::string type_names(std::optional<Capability> capability, bool offered) {
  std::string names;
  std::string last;
  for (const FilterKind* kind : all_kinds()) {
    if (capability && kind->can(*capability) != offered) continue;
    names += (names.empty() ? "" : ", ") + std::exchange(last, kind->name());
  }
  return names.empty() ? last : names + " or " + last;
}

std::optional<std::string> FilterKind::objection(const Goal& goal, std::uint64_t seed) const {
  if (can(Capability::rotate) != (goal.window_seconds > 0)) {
    if (goal.window_seconds == 0) return "needs window_seconds";
    return "takes no window_seconds; set type to " + type_names(Capability::rotate);
  }
  if (goal.grow && !can(Capability::grow)) return "cannot grow; leave grow out";
  if (hashing().foreign && goal.partitions > 1) return "has one partition; leave partitions out";
  if (hashing().foreign && seed != 0) return "has the seed 0; leave seed out";
  return std::nullopt;
}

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
