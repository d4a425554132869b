#pragma once

#include <cstddef>
#include <cstdint>

namespace bloomery::filter {

// Of the hash, the choice of partition and the bit positions (R1). Whoever stores bits stores this with them.
constexpr std::uint32_t format_version = 1;

// A block is one cache line of eight 64-bit words.
constexpr std::size_t block_bytes = 64;
constexpr std::uint32_t block_words = 8;

// The unit in which changes are tracked and stored. A layer's last page may be shorter.
constexpr std::size_t page_bytes = std::size_t{32} * 1024;

constexpr std::uint32_t max_blocks_per_key = 8;

// All that a replica needs to build a layer. Whole numbers only, so every machine builds the same one.
struct LayerGeometry {
  std::uint64_t blocks = 0;
  std::uint64_t capacity = 0;        // new keys that it takes before it is full
  std::uint32_t blocks_per_key = 0;  // a key sets one bit in each word of this many blocks

  [[nodiscard]] std::uint64_t bytes() const { return blocks * block_bytes; }
  [[nodiscard]] std::uint64_t pages() const { return (bytes() + page_bytes - 1) / page_bytes; }

  // False for numbers that no sizing gives, such as those of a damaged record.
  [[nodiscard]] bool valid() const;

  bool operator==(const LayerGeometry&) const = default;
};

}  // namespace bloomery::filter
