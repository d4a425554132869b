#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/filter/core/geometry.hpp"

// A partition's layers, oldest first, and the names of their pages.
namespace bloomery::filter {

struct LayerState {
  LayerGeometry geometry;
  std::uint64_t count = 0;  // keys that this layer took; of counters, adds less removes

  // Both are 0 unless the filter is rolling.
  std::uint64_t generation = 0;
  std::uint64_t renewed = 0;  // those of `count` that a newer generation has taken since

  bool operator==(const LayerState&) const = default;
};

struct PageId {
  std::uint32_t layer = 0;  // a layer_number(); a table has one layer, and uses this too to name a page
  std::uint32_t page = 0;

  auto operator<=>(const PageId&) const = default;
};

// Names a layer for as long as it lives, whatever is dropped before it. It is below 2^31, and comes round
// again only after 2^24 rotations. `rank` counts from 0 within the generation.
constexpr std::uint32_t layer_number(std::uint64_t generation, std::size_t rank) {
  return static_cast<std::uint32_t>(generation % (1U << 24U) * max_layers + rank);
}

// False if no partition could have these.
[[nodiscard]] bool valid_layers(std::span<const LayerState> layers);

[[nodiscard]] std::vector<std::uint32_t> layer_numbers(std::span<const LayerState> layers);

// The position of the layer that has this number.
[[nodiscard]] std::optional<std::size_t> find_layer(std::span<const LayerState> layers, std::uint32_t number);

// 0 if there is no such page.
[[nodiscard]] std::size_t page_size(std::span<const LayerState> layers, PageId id);

// Valid layers as they are for a span that overlaps theirs. Each split halves a count, and gives an odd key
// to the upper half: so the parts always sum to the whole, and none falls when the whole rises. For a wider
// span the counts are multiplied, up to the capacity.
[[nodiscard]] std::vector<LayerState> layers_over(std::span<const LayerState> layers, Span span);

}  // namespace bloomery::filter
