#pragma once

#include <cstddef>
#include <cstdint>

#include "common/filter/core/geometry.hpp"
#include "common/filter/core/hash.hpp"

// Which bits a key sets. Stored filters depend on every constant here: see docs/filter.md.
namespace bloomery::filter {

// One of the blocks of a key. The low six bits of byte `w` of `pattern` name its bit in word `w`.
struct Probe {
  std::uint64_t block = 0;
  std::uint64_t pattern = 0;
};

// Maps `value` evenly onto 0 to `range` - 1, by its high bits.
constexpr std::uint64_t scale(std::uint64_t value, std::uint64_t range) {
  return static_cast<std::uint64_t>((__uint128_t{value} * range) >> 64);
}

constexpr std::uint64_t salt_step = 0x9e3779b97f4a7c15;

// Each probe has a salt of its own, so that a key's blocks are unrelated, within a layer and across layers.
// A layer's further salts follow its first at intervals of `salt_step`.
constexpr std::uint64_t first_salt(std::size_t layer) { return (layer * max_blocks_per_key + 1) * salt_step; }

constexpr Probe probe(KeyHash hash, std::uint64_t salt, std::uint64_t blocks) {
  const __uint128_t product = __uint128_t{hash ^ salt} * 0xbf58476d1ce4e5b9;
  const auto mixed = static_cast<std::uint64_t>(product) ^ static_cast<std::uint64_t>(product >> 64);
  // Keys of one block share the high bits of `mixed`: the product spreads the others over them.
  return {.block = scale(mixed, blocks), .pattern = mixed * 0x94d049bb133111eb};
}

}  // namespace bloomery::filter
