#include "common/filter/core/piece.hpp"

#include <algorithm>
#include <functional>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

using std::chrono::milliseconds;

bool Piece::valid() const {
  const auto valid_page = [this](const Page& page) {
    return layers.front().geometry.kind().pages().fits_piece(layers, page.id, page.bytes);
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

bool Piece::adds_to_copy() const {
  // A table is counted by its entries.
  const auto has_share = [](const LayerState& layer) {
    return layer.count > 0 && layer.geometry.depth > 0 && !layer.geometry.kind().can(Capability::resize);
  };
  return !pages.empty() || std::ranges::any_of(layers, has_share);
}

bool Patch::valid() const { return valid_layers(layers) && hashes.size() == values.size(); }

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
