#include <algorithm>

#include "common/filter/core/probe.hpp"
#include "common/filter/kinds/bloom/block_ops.hpp"
#include "common/filter/kinds/bloom/bloom_state.hpp"

namespace bloomery::filter {
namespace {

// It can have far more misses under way than the first level, which halves the time per key of a large layer.
constexpr int second_level_cache = 2;

void prefetch_key(const LayerView& layer, KeyHash hash) {
  for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
    const Probe at = probe(hash, layer.first_salt + p * salt_step, layer.blocks);
    __builtin_prefetch(layer.bits + at.block * block_bytes, 0, second_level_cache);
  }
  // g++ drops calls to a function that does nothing but prefetch.
  asm volatile("");
}

void prefetch_first(const LayerView& layer, std::span<const KeyHash> hashes) {
  for (const KeyHash hash : hashes.first(std::min(hashes.size(), prefetch_distance)))
    prefetch_key(layer, hash);
}

// The loops take the layer by value: stores of bytes could otherwise alias its fields.
template <class Ops>
void check_loop(const LayerView layer, std::span<const KeyHash> hashes, std::span<Answer> answers) {
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    if (i + prefetch_distance < hashes.size()) {
      prefetch_key(layer, hashes[i + prefetch_distance]);
    }
    unsigned held = 1;
    for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
      const Probe at = probe(hashes[i], layer.first_salt + p * salt_step, layer.blocks);
      held &= unsigned{Ops::holds(layer.bits + at.block * block_bytes, at.pattern)};
    }
    answers[i] = static_cast<Answer>(static_cast<unsigned>(answers[i]) | held);
  }
}

template <class Ops>
AddProgress add_loop(const LayerView layer, std::uint64_t room, std::span<const KeyHash> hashes,
                     std::span<Answer> answers) {
  std::uint64_t taken = 0;
  std::uint64_t newly_changed_pages = 0;
  std::size_t i = 0;
  for (; i < hashes.size() && taken < room; ++i) {
    if (i + prefetch_distance < hashes.size()) {
      prefetch_key(layer, hashes[i + prefetch_distance]);
    }
    unsigned is_new = 0;
    for (std::uint32_t p = 0; p < layer.blocks_per_key; ++p) {
      const Probe at = probe(hashes[i], layer.first_salt + p * salt_step, layer.blocks);
      const unsigned changed{Ops::set(layer.bits + at.block * block_bytes, at.pattern)};
      is_new |= changed;
      // Under load nearly every page is marked already, so this branch is predicted whatever the answer.
      std::byte& mark = layer.page_changed[at.block / (page_bytes / block_bytes)];
      if (changed > std::to_integer<unsigned>(mark)) [[unlikely]] {
        mark = std::byte{1};
        ++newly_changed_pages;
      }
    }
    answers[i] = static_cast<Answer>(is_new);
    taken += is_new;
  }
  return {.answered = i, .taken = taken, .newly_changed_pages = newly_changed_pages};
}

// Most layers have one block a key. Given that as a constant, the compiler makes a copy with no inner loops.
template <class Loop>
auto run(LayerView layer, std::span<const KeyHash> hashes, Loop loop) {
  prefetch_first(layer, hashes);
  if (layer.blocks_per_key == 1) {
    layer.blocks_per_key = 1;
    return loop(layer);
  }
  return loop(layer);
}

template <class Ops>
[[gnu::flatten]] void check_bits(const LayerView& layer, std::span<const KeyHash> hashes,
                                 std::span<Answer> answers) {
  run(layer, hashes, [&](const LayerView& view) { check_loop<Ops>(view, hashes, answers); });
}

template <class Ops>
[[gnu::flatten]] AddProgress add_bits(const LayerView& layer, std::uint64_t room,
                                      std::span<const KeyHash> hashes, std::span<Answer> answers) {
  return run(layer, hashes,
             [&](const LayerView& view) { return add_loop<Ops>(view, room, hashes, answers); });
}

}  // namespace

void BloomState::check_layer(const LayerView& layer, std::span<const KeyHash> hashes,
                             std::span<Answer> answers) const {
  dispatch<check_bits<PortableOps>, check_bits<Avx2Ops>, check_bits<Avx512Ops>>(layer, hashes, answers);
}

std::size_t BloomState::add_to(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                               std::span<Answer> answers) {
  return layer.record(dispatch<add_bits<PortableOps>, add_bits<Avx2Ops>, add_bits<Avx512Ops>>(
      layer.view(), room, hashes, answers));
}

void BloomState::prefetch(std::span<const KeyHash> hashes) const {
  for (const Layer& layer : layers_) prefetch_first(layer.view(), hashes);
}

}  // namespace bloomery::filter
