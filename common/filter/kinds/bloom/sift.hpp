#pragma once

#include <bit>

#include "common/filter/kinds/bloom/block_loops.hpp"
#include "common/filter/kinds/bloom/bloom_state.hpp"

// The check of a partition that has several layers.
namespace bloomery::filter {

// A first block is so little work that its load must start further ahead than a whole key's.
constexpr std::size_t first_blocks_ahead = 192;

// A few keys keep enough loads under way only in several layers at once. They go through a group together.
constexpr std::size_t most_in_group = 8;

// A bit for each key. A list would be written at a place that depends on each load, which stalls later ones.
using KeyBits = std::span<std::uint64_t>;
constexpr std::size_t words_for(std::size_t keys) { return (keys + 63) / 64; }

inline LayerView first_blocks_of(LayerView layer) {
  layer.blocks_per_key = 1;
  return layer;
}

// Notes the keys that have their first block's bits. As it nears the end it starts to load a later layer.
template <class Ops>
void try_first_blocks(const LayerView& view, const LayerView& later_view, std::span<const KeyHash> hashes,
                      KeyBits hits) {
  specialized(first_blocks_of(view), [&](const LayerView& layer) {
    LayerView later = first_blocks_of(later_view);
    later.ordered = layer.ordered;
    const std::size_t turn = hashes.size() - std::min(first_blocks_ahead, hashes.size());
    for (std::size_t first = 0; first < hashes.size(); first += 64) {
      const std::size_t end = std::min(first + 64, hashes.size());
      const std::size_t middle = std::clamp(turn, first, end);
      for (std::size_t i = first; i < middle; ++i) prefetch_key<Ops>(layer, hashes[i + first_blocks_ahead]);
      for (std::size_t i = middle; i < end; ++i) prefetch_key<Ops>(later, hashes[i - turn]);
      std::uint64_t word = 0;
      for (std::size_t i = end; i-- > first;) word = 2 * word + holds_key<Ops>(layer, hashes[i]);
      hits[first / 64] = word;
    }
  });
}

// From the last to the first.
void for_hits(KeyBits hits, auto visit) {
  for (std::size_t at = hits.size(); at-- > 0;) {
    for (std::uint64_t word = hits[at]; word != 0; word ^= std::bit_floor(word))
      visit(at * 64 + static_cast<std::size_t>(63 - std::countl_zero(word)));
  }
}

// Takes a chunk through the layers, the newest and largest first. A key leaves once a layer holds it, and
// costs each of the others little more than one block.
template <class Ops>
[[gnu::flatten]] void sift(std::span<const Layer> layers, std::span<const KeyHash> chunk,
                           std::span<Answer> answers) {
  Candidates open{chunk, answers, Answer::no};
  if (open.count == 0) return;
  const std::size_t group = std::clamp<std::size_t>(first_blocks_ahead / open.count, 1, most_in_group);
  const auto view_of = [layers](std::size_t age) { return layers[layers.size() - 1 - age].view(); };
  std::array<LayerView, most_in_group> views;
  std::array<LayerView, most_in_group> later;
  for (std::size_t at = 0; at < std::min(group, layers.size()); ++at) {
    later[at] = view_of(at);
    prefetch_first<Ops>(first_blocks_of(later[at]), open.kept(), first_blocks_ahead);
  }

  static_assert(most_in_group + words_for(first_blocks_ahead) <= words_for(chunk_keys));
  std::array<std::uint64_t, words_for(chunk_keys)> hit_words;
  for (std::size_t done = 0; done < layers.size() && open.count > 0; done += group) {
    const std::size_t size = std::min(group, layers.size() - done);
    const std::size_t words = words_for(open.count);
    const auto hits_in = [&](std::size_t at) { return KeyBits{hit_words}.subspan(at * words, words); };
    for (std::size_t at = 0; at < size; ++at) {
      views[at] = later[at];
      if (done + group + at < layers.size()) later[at] = view_of(done + group + at);
      try_first_blocks<Ops>(views[at], later[at], open.kept(), hits_in(at));
      if (views[at].blocks_per_key > 1)
        for_hits(hits_in(at), [&](std::size_t i) { prefetch_key<Ops>(views[at], open.hashes[i]); });
    }

    std::array<std::uint64_t, words_for(chunk_keys)> held{};
    for (std::size_t at = 0; at < size; ++at) {
      for_hits(hits_in(at), [&](std::size_t i) {
        held[i / 64] |= std::uint64_t{holds_key<Ops>(views[at], open.hashes[i])} << (i % 64);
      });
    }
    for_hits(KeyBits{held}.first(words), [&](std::size_t i) {
      answers[open.positions[i]] = Answer::yes;
      --open.count;
      open.hashes[i] = open.hashes[open.count];
      open.positions[i] = open.positions[open.count];
    });
  }
}

}  // namespace bloomery::filter
