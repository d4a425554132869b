#include "common/filter/core/piece.hpp"

#include <algorithm>
#include <cstring>
#include <functional>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {
namespace {

using std::chrono::milliseconds;

constexpr std::uint32_t looks_per_page = 8;

bool all_zeros(std::span<const std::byte> bytes) {
  return bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

bool Piece::valid() const {
  const auto valid_page = [this](const Page& page) {
    return !page.bytes.empty() && page.bytes.size() == page_size(layers, page.id);
  };
  const auto valid_time = [this] {
    const std::chrono::seconds longest{layers.front().geometry.kind().can(Capability::rotate) ? UINT32_MAX
                                                                                              : 0};
    return rotates_in.count() >= 0 && rotates_in <= longest;
  };
  return valid_layers(layers) && valid_time() && pages.size() <= max_piece_pages &&
         std::ranges::all_of(pages, valid_page) &&
         std::ranges::adjacent_find(pages, std::greater_equal{}, &Page::id) == pages.end();
}

Cut cut_piece(const PartitionState& state, std::uint32_t partition, PageId from, std::uint32_t max_pages) {
  max_pages = std::clamp(max_pages, 1U, max_piece_pages);
  Piece piece{.partition = partition, .layers = state.layers()};
  std::vector<std::uint32_t> numbers = layer_numbers(piece.layers);
  std::ranges::sort(numbers);
  std::uint32_t looks = max_pages * looks_per_page;
  for (const std::uint32_t number : numbers) {
    if (number < from.layer) continue;
    for (PageId id{number, number == from.layer ? from.page : 0}; !state.page(id).empty(); ++id.page) {
      if (looks-- == 0 || piece.pages.size() == max_pages) return {std::move(piece), id};
      const std::span<const std::byte> bits = state.page(id);
      if (piece.layers.front().geometry.kind().can(Capability::guava) || !all_zeros(bits)) {
        piece.pages.push_back({id, {reinterpret_cast<const char*>(bits.data()), bits.size()}});
      }
    }
  }
  return {std::move(piece), std::nullopt};
}

std::optional<std::uint64_t> bytes_to_merge(const PartitionState& state, const Piece& piece) {
  const std::vector<LayerState> held = state.layers();
  const std::vector<std::uint32_t> numbers = layer_numbers(piece.layers);
  std::uint64_t bytes = 0;
  for (std::size_t at = 0; at < piece.layers.size(); ++at) {
    const LayerState& layer = piece.layers[at];
    const std::optional<std::size_t> found = find_layer(held, numbers[at]);
    const LayerState* own = found && held[*found].generation == layer.generation ? &held[*found] : nullptr;
    // A generation's first layer takes the place of an older one's.
    if (!held.empty() && numbers[at] % max_layers == 0) own = &held.front();
    if (own != nullptr && own->geometry != layer.geometry) return std::nullopt;
    if (own == nullptr && (held.empty() || layer.generation >= held.front().generation))
      bytes += layer.geometry.bytes();
  }
  return bytes;
}

void merge_piece(PartitionState& state, const Piece& piece) {
  expect(bytes_to_merge(state, piece).has_value(), "a piece with the partition's geometry");
  state.catch_up(piece.layers);
  const std::uint64_t oldest = state.layers().front().generation;
  for (const Page& page : piece.pages) {
    if (piece.layers[find_layer(piece.layers, page.id.layer).value()].generation < oldest) continue;
    state.load_page(page.id, page.view());
  }
}

bool age_piece(Piece& piece, const Goal& goal, milliseconds age) {
  if (piece.rotates_in == milliseconds{}) return true;
  const milliseconds period = rotation_period(goal);
  const milliseconds overdue = age - piece.rotates_in;
  const std::int64_t rotations = overdue < milliseconds{} ? 0 : 1 + overdue / period;
  if (rotations >= live_generations) return false;
  piece.rotates_in = std::min(rotations * period - overdue, period);

  std::vector<LayerState>& layers = piece.layers;
  const std::uint64_t oldest = layers.front().generation + static_cast<std::uint64_t>(rotations);
  for (std::int64_t made = 0; made < rotations; ++made) {
    layers.push_back({.geometry = layers.front().geometry, .generation = layers.back().generation + 1});
  }
  std::erase_if(layers, [&](const LayerState& layer) { return layer.generation < oldest; });
  std::erase_if(piece.pages, [&](const Page& page) { return !find_layer(layers, page.id.layer); });
  return true;
}

}  // namespace bloomery::filter
