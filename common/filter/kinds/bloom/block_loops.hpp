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

// Gives `visit` each block of a key, counted from the first that the partition holds, and its pattern. A hash
// of another span stays within those blocks.
void for_probes(const LayerView& layer, KeyHash hash, auto visit) {
  Blocks choice{0, layer.blocks};
  std::uint32_t p = 0;
  if (layer.ordered) {
    const std::uint64_t first =
        std::min(scale(hash, layer.blocks) - layer.first_block, layer.held_blocks - 1);
    visit(Probe{first, probe(hash, layer.first_salt, 0).pattern});
    choice = neighbours(first, layer.held_blocks);
    p = 1;
  }
  for (; p < layer.blocks_per_key; ++p) {
    const Probe at = probe(hash, layer.first_salt + p * salt_step, choice.size());
    visit(Probe{choice.first + at.block, at.pattern});
  }
}

template <class Ops>
std::byte* block_at(const LayerView& layer, Probe at) {
  return layer.bits + at.block * Ops::lines * block_bytes;
}

template <class Ops>
void prefetch_key(const LayerView& layer, KeyHash hash) {
  for_probes(layer, hash, [&](Probe at) {
    for (std::size_t line = 0; line < Ops::lines; ++line)
      __builtin_prefetch(block_at<Ops>(layer, at) + line * block_bytes, 0, second_level_cache);
    // g++ drops calls to a function that does nothing but prefetch.
    asm volatile("");
  });
}

// Runs `loop` on a copy of the layer, whose fields no store of bytes can alias. Most layers have one block a
// key. Given that and the layout as constants, the compiler makes copies with no inner loops or branches.
auto specialized(LayerView layer, auto loop) {
  const auto with_layout = [&](bool ordered) {
    layer.ordered = ordered;
    if (layer.blocks_per_key == 1) {
      layer.blocks_per_key = 1;
      return loop(layer);
    }
    return loop(layer);
  };
  return layer.ordered ? with_layout(true) : with_layout(false);
}

template <class Ops>
[[gnu::flatten]] void prefetch_first(const LayerView& view, std::span<const KeyHash> hashes,
                                     std::size_t keys = keys_ahead<Ops>) {
  specialized(view, [&](const LayerView& layer) {
    for (const KeyHash hash : hashes.first(std::min(hashes.size(), keys))) prefetch_key<Ops>(layer, hash);
  });
}

template <class Ops>
unsigned holds_key(const LayerView& layer, KeyHash hash) {
  unsigned held = 1;
  for_probes(layer, hash,
             [&](Probe at) { held &= unsigned{Ops::holds(block_at<Ops>(layer, at), at.pattern)}; });
  return held;
}

// Runs `change` on each block of a key, and marks the pages of those for which it is true. 1 if there is any.
template <class Ops>
unsigned change_key(const LayerView& layer, KeyHash hash, AddProgress& progress, auto change) {
  unsigned any = 0;
  for_probes(layer, hash, [&](Probe at) {
    const unsigned changed{change(block_at<Ops>(layer, at), at.pattern)};
    any |= changed;
    // Under load nearly every page is marked already, so this branch is predicted whatever the answer.
    std::byte& mark = layer.page_changed[at.block / (page_blocks / Ops::lines)];
    if (changed > std::to_integer<unsigned>(mark)) [[unlikely]] {
      mark = std::byte{1};
      ++progress.newly_changed_pages;
    }
  });
  return any;
}

// Runs `step` on the keys in order, while fewer than `room` are taken. It gives each key's answer.
template <class Ops, class Slot>
AddProgress for_keys(const LayerView& view, std::optional<std::uint64_t> room,
                     std::span<const KeyHash> hashes, std::span<Slot> answers, auto step) {
  prefetch_first<Ops>(view, hashes);
  return specialized(view, [&](const LayerView& layer) {
    AddProgress progress;
    std::size_t i = 0;
    for (; i < hashes.size() && (!room || progress.taken < *room); ++i) {
      if (i + keys_ahead<Ops> < hashes.size()) prefetch_key<Ops>(layer, hashes[i + keys_ahead<Ops>]);
      answers[i] = static_cast<Slot>(step(layer, i, progress));
    }
    return AddProgress{i, progress.taken, progress.newly_changed_pages};
  });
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
