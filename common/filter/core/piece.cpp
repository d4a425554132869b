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
    const bool rolling = layers.front().geometry.kind().can(Capability::rotate);
    return rotates_in.count() >= 0 && rotates_in <= std::chrono::seconds{rolling ? UINT32_MAX : 0} &&
           (!earlier || earlier->valid_for(layers));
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

bool age_piece(Piece& piece, const Goal& goal, const LayerGeometry& first_layer, milliseconds age) {
  if (piece.rotates_in == milliseconds{}) return true;
  std::vector<LayerState> layers = piece.layers;
  const auto period = [&] {
    return rotation_period(goal, piece.earlier.value_or(EarlierSettings{}).window_in(layers));
  };
  milliseconds left = piece.rotates_in - age;
  for (std::uint32_t rotations = 1; left <= milliseconds{}; ++rotations) {
    if (rotations == live_generations) return false;
    const LayerState oldest = layers.front();
    layers.push_back(
        {.geometry = first_layer.over(oldest.geometry.span()), .generation = layers.back().generation + 1});
    std::erase_if(layers, [&](const LayerState& layer) { return layer.generation == oldest.generation; });
    left += period();
  }
  piece.rotates_in = std::min(left, period());
  piece.layers = std::move(layers);
  std::erase_if(piece.pages, [&](const Page& page) { return !find_layer(piece.layers, page.id.layer); });
  return true;
}

}  // namespace bloomery::filter
