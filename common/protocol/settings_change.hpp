#pragma once

#include <cstdint>
#include <optional>

#include "common/protocol/descriptor.hpp"

namespace bloomery {

// What is empty stays as it is. It is stored format: add at the end.
struct SettingsChange {
  std::optional<std::uint32_t> idle_seconds;  // 0 clears it

  // Of a rolling filter, for its generations to come.
  std::optional<std::uint32_t> window_seconds;
  std::optional<std::uint64_t> capacity;
  std::optional<double> error_rate;
};

// What those three make of a filter. Sizing uses floating point, so a leader logs this (R7).
struct Resize {
  FilterRef from;
  filter::Goal goal;
  filter::LayerGeometry first_layer;

  [[nodiscard]] bool valid() const;

  // A filter that would take as much memory, in as many partitions, as `filter` will once it is resized.
  [[nodiscard]] Descriptor stand_in_for(const Descriptor& filter) const;
};

// Empty if they change nothing. The seed and the partitions stay, and with them each key's hash.
[[nodiscard]] Result<std::optional<Resize>> plan_resize(const Descriptor& filter,
                                                        const SettingsChange& change);

}  // namespace bloomery
