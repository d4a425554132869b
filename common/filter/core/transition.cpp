#include "common/filter/core/transition.hpp"

#include <algorithm>
#include <cmath>

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

std::uint32_t EarlierSettings::generations_in(std::span<const LayerState> layers) const {
  const std::uint64_t end = std::min(generation, layers.back().generation) + 1;
  return static_cast<std::uint32_t>(end - std::min(end, layers.front().generation));
}

std::uint32_t EarlierSettings::window_in(std::span<const LayerState> layers) const {
  return layers.front().generation <= window_generation ? window_seconds : 0;
}

double EarlierSettings::error_rate_bound(const Goal& goal, std::span<const LayerState> layers) const {
  const double share = static_cast<double>(generations_in(layers)) / live_generations;
  return error_rate > goal.error_rate ? std::lerp(goal.error_rate, error_rate, share) : goal.error_rate;
}

void EarlierSettings::include(const EarlierSettings& other, std::span<const LayerState> layers) {
  if (other.generations_in(layers) == 0) return;
  error_rate = std::max(generations_in(layers) > 0 ? error_rate : 0, other.error_rate);
  generation = std::max(generation, other.generation);
  if (other.window_in(layers) == 0) return;
  window_seconds = std::max(window_in(layers), other.window_seconds);
  window_generation = std::max(window_generation, other.window_generation);
}

bool EarlierSettings::valid_for(std::span<const LayerState> layers) const {
  return layers.front().geometry.kind().can(Capability::rotate) && error_rate >= 0 && error_rate <= 0.5 &&
         window_generation <= generation && generation <= layers.back().generation;
}

bool all_begin_with(std::span<const LayerState> layers, const LayerGeometry& first) {
  for (std::size_t at = 0; at < layers.size(); ++at) {
    const bool begins = at == 0 || layers[at].generation != layers[at - 1].generation;
    if (begins && layers[at].geometry.over(first.span()) != first) return false;
  }
  return true;
}

std::chrono::milliseconds rotation_period(const Goal& goal, std::uint32_t earlier_seconds) {
  const std::chrono::seconds window{std::max(goal.window_seconds, earlier_seconds)};
  return std::chrono::milliseconds{window} / rotations_per_window;
}

}  // namespace bloomery::filter
