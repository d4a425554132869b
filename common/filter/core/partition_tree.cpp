#include "common/filter/core/partition_tree.hpp"

#include <algorithm>
#include <bit>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/sizing.hpp"

namespace bloomery::filter {

bool PartitionTree::valid(std::uint32_t origins, std::span<const std::uint32_t> parents) {
  return origins >= 1 && origins + 2 * parents.size() <= max_partitions &&
         PartitionTree{origins}.grow(parents);
}

PartitionTree::PartitionTree(std::uint32_t origins, std::span<const std::uint32_t> parents)
    : origins_(origins) {
  expect(grow(parents), "valid splits");
  if (std::ranges::all_of(parents, [](std::uint32_t parent) { return parent == no_parent; })) return;
  cell_depth_ = static_cast<unsigned>(std::bit_width(numbers() / origins));
  cells_.resize(std::size_t{origins} << cell_depth_);
  for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
    auto number = static_cast<std::uint32_t>(cell >> cell_depth_);
    for (unsigned depth = 0; depth < cell_depth_ && lower_half_[number] != 0; ++depth)
      number = half_of(number, depth, KeyHash{cell} << (64 - cell_depth_));
    cells_[cell] = number;
  }
}

bool PartitionTree::grow(std::span<const std::uint32_t> parents) {
  if (!parents.empty()) lower_half_.resize(origins_ + 2 * parents.size());
  for (const std::uint32_t parent : parents) {
    if (parent == no_parent) {
      halves_.resize(halves_.size() + 2, {no_parent, {}});
      continue;
    }
    if (parent >= numbers() || lower_half_[parent] != 0) return false;
    const auto [origin, span] = place_of(parent);
    if (origin == no_parent || span.depth == Span::max_depth) return false;
    lower_half_[parent] = numbers();
    halves_.insert(halves_.end(), {{origin, span.half(0)}, {origin, span.half(1)}});
  }
  return true;
}

bool PartitionTree::answers(std::uint32_t number) const {
  return number < numbers() && place_of(number).origin != no_parent && lower_half(number) == 0;
}

std::vector<std::uint32_t> PartitionTree::partitions() const {
  std::vector<std::uint32_t> found;
  for (std::uint32_t origin = 0; origin < origins_; ++origin) collect(origin, {}, found);
  return found;
}

std::vector<std::uint32_t> PartitionTree::partitions_in(Place place) const {
  std::vector<std::uint32_t> found;
  collect(place.origin, place.span, found);
  return found;
}

void PartitionTree::collect(std::uint32_t number, Span within, std::vector<std::uint32_t>& found) const {
  if (!place_of(number).span.overlaps(within)) return;
  if (lower_half(number) == 0) return found.push_back(number);
  collect(lower_half(number), within, found);
  collect(lower_half(number) + 1, within, found);
}

}  // namespace bloomery::filter
