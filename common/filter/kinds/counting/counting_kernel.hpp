#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "common/filter/core/kernel.hpp"

// The loops over a layer of counters. A block is four planes of eight 32-bit words; plane `b` holds bit `b`
// of each counter, so one vector operation works on all eight counters of a probe.
namespace bloomery::filter {

constexpr std::size_t counting_block_bytes = 128;
constexpr std::size_t counter_planes = 4;
constexpr std::uint32_t counters_per_word = 32;

// In their results, `taken` counts the keys that changed a counter.
void check_counters(const LayerView& layer, std::span<const KeyHash> hashes, std::span<Answer> answers);
AddProgress increment_counters(const LayerView& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                               std::span<Answer> answers);
AddProgress decrement_counters(const LayerView& layer, std::span<const KeyHash> hashes,
                               std::span<Answer> answers);

// Starts to load the blocks of the first few hashes.
void prefetch_counters(const LayerView& layer, std::span<const KeyHash> hashes);

// Both take whole blocks. A sum that passes a counter's top stays there.
void add_counters(std::span<std::byte> into, std::span<const std::byte> from);
[[nodiscard]] std::uint64_t sum_of_counters(std::span<const std::byte> blocks);

}  // namespace bloomery::filter
