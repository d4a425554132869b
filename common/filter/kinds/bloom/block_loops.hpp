#pragma once

#include <algorithm>
#include <optional>

#include "common/filter/core/kernel.hpp"
#include "common/filter/core/window.hpp"

// The loops over a blocked layer. `Ops` has the size of a block in cache `lines`, and says what a probe does
// to one: see block_ops.hpp.
namespace bloomery::filter {

// It can have far more misses under way than the first level, which halves the time per key of a large layer.
constexpr int second_level_cache = 2;

// So that as many loads are under way, whatever the size of a block.
template <class Ops>
constexpr std::size_t keys_ahead = prefetch_distance / Ops::lines;

// A key's block number `p`, counted from the first that the partition holds. A hash of another span stays
// within those.
constexpr Probe probe_in(const LayerView& layer, KeyHash hash, std::uint32_t p) {
  const std::uint64_t salt = layer.first_salt + p * salt_step;
  if (!layer.ordered) return probe(hash, salt, layer.blocks);
  const std::uint64_t first = std::min(scale(hash, layer.blocks) - layer.first_block, layer.held_blocks - 1);
  const Blocks choice = neighbours(first, layer.held_blocks);
  const Probe at = probe(hash, salt, choice.size());
  return {p == 0 ? first : choice.first + at.block, at.pattern};
}

template <class Ops>
void prefetch_block(const LayerView& layer, KeyHash hash, std::uint32_t p) {
  const std::byte* block = layer.bits + probe_in(layer, hash, p).block * Ops::lines * block_bytes;
  for (std::size_t line = 0; line < Ops::lines; ++line)
    __builtin_prefetch(block + line * block_bytes, 0, second_level_cache);
  // g++ drops calls to a function that does nothing but prefetch.
  asm volatile("");
}

template <class Ops>
void prefetch_key(const LayerView& layer, KeyHash hash) {
  for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) prefetch_block<Ops>(layer, hash, p);
}

template <class Ops>
void prefetch_first(const LayerView& layer, std::span<const KeyHash> hashes) {
  for (const KeyHash hash : hashes.first(std::min(hashes.size(), keys_ahead<Ops>)))
    prefetch_key<Ops>(layer, hash);
}

template <class Ops>
unsigned holds_key(const LayerView& layer, KeyHash hash) {
  unsigned held = 1;
  for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
    const Probe at = probe_in(layer, hash, p);
    held &= unsigned{Ops::holds(layer.bits + at.block * Ops::lines * block_bytes, at.pattern)};
  }
  return held;
}

// Runs `change` on each block of a key, and marks the pages of those for which it is true. 1 if there is any.
template <class Ops>
unsigned change_key(const LayerView& layer, KeyHash hash, AddProgress& progress, auto change) {
  unsigned any = 0;
  for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
    const Probe at = probe_in(layer, hash, p);
    const unsigned changed{change(layer.bits + at.block * Ops::lines * block_bytes, at.pattern)};
    any |= changed;
    // Under load nearly every page is marked already, so this branch is predicted whatever the answer.
    std::byte& mark = layer.page_changed[at.block / (page_bytes / block_bytes / Ops::lines)];
    if (changed > std::to_integer<unsigned>(mark)) [[unlikely]] {
      mark = std::byte{1};
      ++progress.newly_changed_pages;
    }
  }
  return any;
}

// Runs `step` on the keys in order, while fewer than `room` are taken. It gives each key's answer.
// The layer is a copy: stores of bytes could otherwise alias its fields.
template <class Ops, class Slot>
AddProgress for_keys(LayerView layer, std::optional<std::uint64_t> room, std::span<const KeyHash> hashes,
                     std::span<Slot> answers, auto step) {
  const auto loop = [&] {
    AddProgress progress;
    std::size_t i = 0;
    for (; i < hashes.size() && (!room || progress.taken < *room); ++i) {
      if (i + keys_ahead<Ops> < hashes.size()) prefetch_key<Ops>(layer, hashes[i + keys_ahead<Ops>]);
      answers[i] = static_cast<Slot>(step(layer, i, progress));
    }
    return AddProgress{i, progress.taken, progress.newly_changed_pages};
  };
  prefetch_first<Ops>(layer, hashes);
  // Most layers have one block a key. Given that and the layout as constants, the compiler makes copies with
  // no inner loops or branches.
  const auto loop_for = [&](bool ordered) {
    layer.ordered = ordered;
    if (layer.blocks_per_key == 1) {
      layer.blocks_per_key = 1;
      return loop();
    }
    return loop();
  };
  return layer.ordered ? loop_for(true) : loop_for(false);
}

template <class Ops>
[[gnu::flatten]] void check_keys(const LayerView& view, std::span<const KeyHash> hashes,
                                 std::span<Answer> answers) {
  for_keys<Ops>(view, std::nullopt, hashes, answers,
                [&](const LayerView& layer, std::size_t i, AddProgress& /*progress*/) {
                  return holds_key<Ops>(layer, hashes[i]) | static_cast<unsigned>(answers[i]);
                });
}

}  // namespace bloomery::filter
