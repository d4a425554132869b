#pragma once

#include <cstddef>
#include <cstdint>

namespace bloomery::filter {

// A block is one cache line of eight 64-bit words.
constexpr std::size_t block_bytes = 64;

// The unit in which changes are tracked and stored. A layer's last page may be shorter.
constexpr std::size_t page_bytes = std::size_t{32} * 1024;

// All that a replica needs to build a layer. Whole numbers only, so every machine builds the same one.
struct LayerGeometry {
  std::uint64_t blocks = 0;
  std::uint64_t capacity = 0;        // new keys that it takes before it is full
  std::uint32_t blocks_per_key = 0;  // a key sets one bit in each word of this many blocks

  [[nodiscard]] std::uint64_t bytes() const { return blocks * block_bytes; }

  // False for numbers that no sizing gives, such as those of a damaged record.
  [[nodiscard]] bool valid() const;

  bool operator==(const LayerGeometry&) const = default;
};

}  // namespace bloomery::filter
