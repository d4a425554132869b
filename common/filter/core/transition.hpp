#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "common/filter/core/sizing.hpp"

// A rolling partition on its way from one set of settings to another. It is stored format: add at the end.
namespace bloomery::filter {

// What is left of the settings that it had.
struct EarlierSettings {
  std::uint64_t generation = 0;  // the newest that was not made to the present ones
  double error_rate = 0;         // the loosest of that generation and older ones

  // A window that has been shortened since, and the newest generation whose keys were promised it.
  std::uint32_t window_seconds = 0;
  std::uint64_t window_generation = 0;

  // In a partition with these layers. Each is 0 once those generations have left.
  [[nodiscard]] std::uint32_t generations_in(std::span<const LayerState> layers) const;
  [[nodiscard]] std::uint32_t window_in(std::span<const LayerState> layers) const;

  // The rate that such a partition keeps from now on (R2).
  [[nodiscard]] double error_rate_bound(const Goal& goal, std::span<const LayerState> layers) const;

  // Answers for the other's generations too.
  void include(const EarlierSettings& other, std::span<const LayerState> layers);

  [[nodiscard]] bool valid_for(std::span<const LayerState> layers) const;

  bool operator==(const EarlierSettings&) const = default;
};

struct Transition {
  LayerGeometry first_layer;  // of each generation to come
  EarlierSettings earlier;

  bool operator==(const Transition&) const = default;
};

// Whether every generation begins with this layer.
[[nodiscard]] bool all_begin_with(std::span<const LayerState> layers, const LayerGeometry& first);

// The life of the newest generation. A key leaves at the sixth rotation after its add, so the longest window
// that any key was promised sets the pace for all (R3).
[[nodiscard]] std::chrono::milliseconds rotation_period(const Goal& goal, std::uint32_t earlier_seconds = 0);

}  // namespace bloomery::filter
