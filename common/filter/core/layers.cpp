#include "common/filter/core/layers.hpp"

#include <algorithm>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/window.hpp"

namespace bloomery::filter {

bool valid_layers(std::span<const LayerState> layers) {
  if (layers.empty() || !is_known(layers.front().geometry.kind_id)) return false;
  const LayerState& first = layers.front();
  const FilterKind& kind = first.geometry.kind();
  const bool rolling = kind.can(Capability::rotate);
  constexpr std::uint64_t last_generation = std::uint64_t{1} << 62;
  if (first.generation > (rolling ? last_generation : 0)) return false;

  // An export reads a table's pages at different times, so it may hold more keys than the table ever did.
  const auto most_count = [&kind](const LayerState& layer) {
    return kind.can(Capability::resize) ? UINT64_MAX : layer.geometry.capacity;
  };

  std::uint64_t generation = first.generation;
  std::size_t in_generation = 0;
  for (const LayerState& layer : layers) {
    if (layer.generation != generation) {
      if (layer.generation != ++generation) return false;
      in_generation = 0;
    }
    if (++in_generation > kind.most_layers() || layer.geometry.kind_id != kind.id() ||
        !layer.geometry.valid() || layer.geometry.span() != first.geometry.span() ||
        layer.count > most_count(layer) || layer.renewed > (rolling ? layer.count : 0)) {
      return false;
    }
  }
  return generation - first.generation == kind.generations() - 1;
}

std::vector<std::uint32_t> layer_numbers(std::span<const LayerState> layers) {
  std::vector<std::uint32_t> numbers(layers.size());
  for (std::size_t at = 0; at < layers.size(); ++at) {
    const bool first = at == 0 || layers[at].generation != layers[at - 1].generation;
    numbers[at] = first ? layer_number(layers[at].generation, 0) : numbers[at - 1] + 1;
  }
  return numbers;
}

std::optional<std::size_t> find_layer(std::span<const LayerState> layers, std::uint32_t number) {
  const std::vector<std::uint32_t> numbers = layer_numbers(layers);
  const auto found = std::ranges::find(numbers, number);
  if (found == numbers.end()) return std::nullopt;
  return static_cast<std::size_t>(found - numbers.begin());
}

std::size_t page_size(std::span<const LayerState> layers, PageId id) {
  const std::optional<std::size_t> at = find_layer(layers, id.layer);
  if (!at) return 0;
  const LayerGeometry& layer = layers[*at].geometry;
  const std::uint32_t first = first_page(layer);
  if (id.page < first || id.page - first >= layer.pages()) return 0;
  return std::min<std::uint64_t>(page_bytes, layer.bytes() - (id.page - first) * page_bytes);
}

std::vector<LayerState> layers_over(std::span<const LayerState> layers, Span span) {
  std::vector<LayerState> result{layers.begin(), layers.end()};
  for (LayerState& layer : result) {
    const auto scaled = [&](std::uint64_t count) {
      for (unsigned depth = layer.geometry.depth; depth < span.depth; ++depth) {
        count = count / 2 + (count & span.first() >> (63 - depth) & 1U);
      }
      for (unsigned depth = layer.geometry.depth; depth > span.depth; --depth) {
        count = std::min(2 * std::min(count, max_capacity), layer.geometry.capacity);
      }
      return count;
    };
    layer = {layer.geometry.over(span), scaled(layer.count), layer.generation, scaled(layer.renewed)};
  }
  return result;
}

}  // namespace bloomery::filter
