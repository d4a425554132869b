#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "common/filter/core/layers.hpp"

namespace bloomery::filter {

constexpr double min_error_rate = 1e-9;
constexpr std::uint32_t max_partitions = 65536;

struct Goal {
  std::uint64_t capacity = 0;
  double error_rate = 0;
  bool grow = true;
  std::uint32_t expansion = 2;
  std::uint32_t partitions = 0;  // 0: as few as keep each under 32 MiB, and at most 65536
  KindId kind_id = KindId::bloom;
  std::uint32_t window_seconds = 0;  // of a rolling filter, whose `capacity` is per window; else 0

  [[nodiscard]] const FilterKind& kind() const { return kind_of(kind_id); }

  // An `expansion` of 0 marks a filter that was made with no guess at its size. Its steps are chosen to be
  // good at any size, and users are shown the default.
  [[nodiscard]] bool open_ended() const { return expansion == 0; }
  [[nodiscard]] std::uint32_t stated_expansion() const { return open_ended() ? Goal{}.expansion : expansion; }
  [[nodiscard]] bool may_be_open_ended() const;

  // Also false if its kind has an objection.
  [[nodiscard]] bool in_range() const;

  // What a generation takes before it grows or refuses, over all partitions.
  [[nodiscard]] std::uint64_t first_capacity() const;

  // A generation's share of `error_rate`.
  [[nodiscard]] double generation_rate() const;

  bool operator==(const Goal&) const = default;
};

struct Plan {
  std::uint32_t partitions = 0;
  LayerGeometry first_layer;  // of each partition
  std::uint64_t bytes = 0;    // of all partitions, when they hold `capacity`
  double bits_per_key = 0;
  std::uint32_t hashes = 0;  // bits that a key sets
};

// The most that a partition gets of so many keys, but for one chance in a billion.
[[nodiscard]] std::uint64_t partition_capacity(std::uint64_t capacity, std::uint32_t partitions);

// Empty when so many keys in so few partitions cannot meet the rate with a 64-bit hash, or need more
// bits than a classic filter can have.
[[nodiscard]] std::optional<Plan> plan(const Goal& goal);

// The layer that follows `previous` as number `index` of a generation, counted from 0. The rates of all
// layers of all live generations sum to at most the goal's. Empty when the partition can grow no more.
//
// It has the span of `previous`. Its keys are halved until the partition's part of it is within `max_bytes`.
// Its rate depends on `index` alone, so the sum holds.
[[nodiscard]] std::optional<LayerGeometry> next_layer(const Goal& goal, std::size_t index,
                                                      const LayerGeometry& previous,
                                                      std::uint64_t max_bytes = UINT64_MAX);

// Stands in for `first`, a generation's first layer, where memory is short: it has the goal's rate, and few
// enough keys to be within `max_bytes`, or else as few as can be.
[[nodiscard]] LayerGeometry smaller_first_layer(const Goal& goal, LayerGeometry first,
                                                std::uint64_t max_bytes);

// Whether partitions that have split so often still take the goal's `capacity` in such first layers.
[[nodiscard]] bool takes_capacity(const Goal& goal, std::uint64_t layer_capacity, unsigned depth);

// Whether a partition with these layers can divide: its kind splits, it is not too deep, each half would be
// clearly smaller, and the halves would keep the filter's rate and still take its `capacity`.
[[nodiscard]] bool can_split(const Goal& goal, std::span<const LayerState> layers);

// The chance that a layer which has taken `count` keys of its span answers "present" for another of them.
[[nodiscard]] double estimated_error_rate(const LayerGeometry& layer, std::uint64_t count);

// How near a partition is to refusing adds, which it does at 1. It is 0 for one that grows by layers.
[[nodiscard]] double fullness(const Goal& goal, std::span<const LayerState> layers);
constexpr double nearly_full = 0.9;

// Whether it holds more than its share of the goal's `capacity`, or can take no more. If it is rolling, that
// is in the generations of the last window.
[[nodiscard]] bool is_past_capacity(const Goal& goal, std::span<const LayerState> layers);

}  // namespace bloomery::filter
