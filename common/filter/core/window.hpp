#pragma once

#include <algorithm>
#include <cstdint>

#include "common/filter/core/probe.hpp"

// Where a span lies in a layer whose blocks are in the order of the hashes. Stored filters depend on this:
// see docs/filter.md.
namespace bloomery::filter {

constexpr std::uint64_t page_blocks = page_bytes / block_bytes;

struct Blocks {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  [[nodiscard]] constexpr std::uint64_t size() const { return end - first; }
  [[nodiscard]] constexpr bool has(std::uint64_t block) const { return block >= first && block < end; }
  [[nodiscard]] constexpr Blocks within(Blocks other) const {
    const std::uint64_t start = std::max(first, other.first);
    return {start, std::max(start, std::min(end, other.end))};
  }

  bool operator==(const Blocks&) const = default;
};

// Where a key's further blocks lie, if this is its first of so many: in the same page. A short last page
// counts as a part of the one before, since its few keys would fill it too unevenly.
constexpr Blocks neighbours(std::uint64_t block, std::uint64_t blocks) {
  const std::uint64_t last_whole_page = std::max(blocks, page_blocks) / page_blocks - 1;
  const std::uint64_t page = std::min(block / page_blocks, last_whole_page);
  return {page * page_blocks, page == last_whole_page ? blocks : (page + 1) * page_blocks};
}

// The first blocks of the keys of the layer's span.
inline Blocks first_blocks(const LayerGeometry& layer) {
  return {scale(layer.span().first(), layer.blocks), scale(layer.span().last(), layer.blocks) + 1};
}

// All that those keys can set or read.
inline Blocks reach(const LayerGeometry& layer) {
  const Blocks firsts = first_blocks(layer);
  if (layer.blocks_per_key == 1) return firsts;
  return {neighbours(firsts.first, layer.blocks).first, neighbours(firsts.end - 1, layer.blocks).end};
}

// What the partition holds: the pages within its reach. With no split that is all, in a layer of any kind.
inline Blocks window(const LayerGeometry& layer) {
  if (layer.depth == 0) return {0, layer.blocks};
  const Blocks used = reach(layer);
  return {used.first / page_blocks * page_blocks,
          std::min(layer.blocks, (used.end + page_blocks - 1) / page_blocks * page_blocks)};
}

inline std::uint32_t first_page(const LayerGeometry& layer) {
  return static_cast<std::uint32_t>(window(layer).first / page_blocks);
}

inline Blocks blocks_of_page(const LayerGeometry& layer, std::uint32_t page) {
  return Blocks{page * page_blocks, (page + std::uint64_t{1}) * page_blocks}.within({0, layer.blocks});
}

}  // namespace bloomery::filter
