#include "common/filter/kinds/rolling/aging.hpp"

#include <algorithm>

namespace bloomery::filter {

using std::chrono::milliseconds;

milliseconds age_of(const ExportHeader& header, FileTime now) {
  return std::max(now - header.exported_at.value_or(now), milliseconds{});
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
