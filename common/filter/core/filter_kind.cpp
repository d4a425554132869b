#include "common/filter/core/filter_kind.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "common/filter/core/expect.hpp"

namespace bloomery::filter {
namespace {

template <class Named>
std::string alternatives_text(const std::set<Named>& values) {
  std::string names;
  std::string last;
  for (const Named value : values) names += (names.empty() ? "" : ", ") + std::exchange(last, name_of(value));
  return names.empty() ? last : names + " or " + last;
}

}  // namespace

bool is_known(KindId id) { return static_cast<std::size_t>(id) < all_kinds().size(); }

const FilterKind& kind_of(KindId id) {
  expect(is_known(id), "a known kind");
  return *all_kinds()[static_cast<std::size_t>(id)];
}

const FilterKind* find_kind(Type type, std::optional<Layout> layout) {
  const FilterKind* found = nullptr;
  for (const FilterKind* kind : all_kinds()) {
    if (kind->type() != type || kind->layout() != layout.value_or(kind->layout())) continue;
    if (found == nullptr || kind->layout() < found->layout()) found = kind;
  }
  return found;
}

std::string_view name_of(Type type) {
  return std::array{"bloom", "counting", "rolling", "classic", "set"}.at(static_cast<std::size_t>(type));
}

std::string_view name_of(Layout layout) {
  return std::array{"ordered", "scattered", "hashes", "fingerprints", "counters", "guava", "redisbloom"}.at(
      static_cast<std::size_t>(layout));
}

std::string type_names(std::optional<Capability> capability) {
  std::set<Type> types;
  for (const FilterKind* kind : all_kinds()) {
    if (!capability || kind->can(*capability)) types.insert(kind->type());
  }
  return alternatives_text(types);
}

std::string layout_names(Type type, std::optional<Capability> capability) {
  std::set<Layout> layouts;
  for (const FilterKind* kind : all_kinds()) {
    if (kind->type() == type && (!capability || kind->can(*capability))) layouts.insert(kind->layout());
  }
  return alternatives_text(layouts);
}

std::string FilterKind::phrase() const {
  const std::string filter = "a " + std::string{name()} + " filter";
  const std::string own{name_of(layout())};
  return layout_names(type()) == own ? filter : filter + " with the layout " + own;
}

std::optional<std::string> FilterKind::objection(const Goal& goal, std::uint64_t seed) const {
  if (can(Capability::rotate) != (goal.window_seconds > 0)) {
    if (goal.window_seconds == 0) return "needs window_seconds";
    return "takes no window_seconds; set type to " + type_names(Capability::rotate);
  }
  if (goal.grow && !can(Capability::grow)) {
    const std::string growing = layout_names(type(), Capability::grow);
    if (growing.empty()) return "cannot grow; leave grow out";
    return "with the layout " + std::string{name_of(layout())} +
           " cannot grow; leave grow out, or set layout to " + growing;
  }
  if (!hashing().foreign || (goal.partitions <= 1 && seed == 0)) return std::nullopt;
  const std::string own{name_of(layout())};
  return (layout_names(type()) == own ? "" : "with the layout " + own + " ") +
         (goal.partitions > 1 ? "has one partition; leave partitions out" : "has the seed 0; leave seed out");
}

std::uint64_t LayerGeometry::bytes() const { return kind().model().bytes(*this); }
std::uint64_t LayerGeometry::partition_bytes() const { return bytes() * kind().generations(); }
std::uint32_t LayerGeometry::hashes() const { return kind().model().hashes(*this); }
bool LayerGeometry::from_guava() const { return capacity == max_capacity && kind().can(Capability::guava); }
std::uint64_t LayerGeometry::limit() const { return share_of_capacity(kind().model().limit(*this), depth); }

std::uint64_t LayerGeometry::room(std::uint64_t count, Overfill overfill) const {
  const std::uint64_t most = overfill == Overfill::allowed ? share_of_capacity(capacity, depth) : limit();
  return most - std::min(most, count);
}

bool LayerGeometry::valid() const {
  return is_known(kind_id) && blocks >= 1 && capacity >= 1 && blocks_per_key >= 1 && span().valid() &&
         (depth == 0 || kind().can(Capability::split)) && kind().model().valid(*this);
}

}  // namespace bloomery::filter
