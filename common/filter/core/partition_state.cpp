#include "common/filter/core/partition_state.hpp"

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

std::vector<LayerState> PartitionState::newest_layers() const {
  std::vector<LayerState> newest = layers();
  const std::uint64_t last = newest.empty() ? 0 : newest.back().generation;
  std::erase_if(newest, [last](const LayerState& layer) { return layer.generation < last; });
  return newest;
}

std::uint64_t PartitionState::generation() const {
  const std::vector<LayerState> all = layers();
  return all.empty() ? 0 : all.back().generation;
}

std::uint64_t PartitionState::count() const {
  std::uint64_t total = 0;
  for (const LayerState& layer : layers()) total += layer.count - layer.renewed;
  return total;
}

double PartitionState::estimated_error_rate() const {
  double rate = 0;
  for (const LayerState& layer : layers()) {
    rate += (1 - rate) * filter::estimated_error_rate(layer.geometry, layer.count);
  }
  return rate;
}

AnyState::AnyState() : AnyState{Goal{}.kind().make_state({})} {}

AnyState AnyState::start(const LayerGeometry& first) {
  std::vector<LayerState> layers(first.kind().generations());
  for (std::size_t at = 0; at < layers.size(); ++at) layers[at] = {.geometry = first, .generation = at};
  return first.kind().make_state(layers);
}

AnyState& AnyState::operator=(AnyState&& other) noexcept {
  if (this == &other) return *this;
  (*this)->~PartitionState();
  other->move_to(place_.data());
  return *this;
}

}  // namespace bloomery::filter
