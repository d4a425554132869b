#pragma once

#include <cstddef>
#include <cstdint>

#include "common/filter/core/span.hpp"
#include "common/filter/include/bloomery/filter_types.hpp"

namespace bloomery::filter {

// Of the hash, the choice of partition and the bit positions (R1). Whoever stores bits stores this with them.
constexpr std::uint32_t format_version = 1;

class FilterKind;

// A type with one of its layouts. Stored in files: add at the end.
enum class KindId : std::uint8_t {
  bloom,
  counters,
  rolling,
  classic,
  set,
  counted_hashes,
  fingerprints,
  ordered_bloom,
  ordered_rolling,
  redisbloom,  // those after it have sizes that are powers of two, or hashes of 32 bits, or both
  redisbloom_rounded,
  redisbloom_32,
  redisbloom_32_rounded
};

// Data from outside may name one that this release lacks. Only a known one has a kind.
[[nodiscard]] bool is_known(KindId id);
[[nodiscard]] const FilterKind& kind_of(KindId id);

// A block is one cache line of eight 64-bit words.
constexpr std::size_t block_bytes = 64;
constexpr std::uint32_t block_words = 8;

// The unit in which changes are tracked and stored. A layer's last page may be shorter.
constexpr std::size_t page_bytes = std::size_t{32} * 1024;

constexpr std::uint32_t max_blocks_per_key = 8;
constexpr std::uint64_t max_capacity = std::uint64_t{1} << 40;
constexpr std::size_t max_layers = 128;  // of one generation

// Whether a layer takes keys beyond its rate, as it does for the log entries of version 1: one from Guava
// beyond its limit(), and one of counters with no regard to those that are stuck.
enum class Overfill : std::uint8_t { refused, allowed };

// The keys that a partition takes, after so many splits, of its origin's `capacity`: its even share, and a
// margin for uneven halves. That is a 256th at most, which the headroom in a layer's rate covers.
[[nodiscard]] std::uint64_t share_of_capacity(std::uint64_t capacity, unsigned depth);

// All that a replica needs to build a layer. Whole numbers only, so every machine builds the same one.
// A table gives the first three a meaning of its own: see kinds/hash_table/table_model.hpp.
struct LayerGeometry {
  std::uint64_t blocks = 0;
  std::uint64_t capacity = 0;        // new keys that it takes before it is full
  std::uint32_t blocks_per_key = 0;  // a key sets one bit in each word of this many blocks
  KindId kind_id = KindId::bloom;

  // Its partition's Span. The numbers above stay those of the origin's whole layer, and the partition holds
  // the pages of it that its span touches, under the numbers that they have there.
  std::uint8_t depth = 0;
  std::uint16_t prefix = 0;

  [[nodiscard]] Span span() const { return {depth, prefix}; }
  [[nodiscard]] LayerGeometry over(Span other) const {
    return {blocks, capacity, blocks_per_key, kind_id, other.depth, other.prefix};
  }
  [[nodiscard]] const FilterKind& kind() const { return kind_of(kind_id); }

  // Of what the partition holds.
  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] std::uint64_t pages() const { return (bytes() + page_bytes - 1) / page_bytes; }

  // Of a new partition that has this as its first layer.
  [[nodiscard]] std::uint64_t partition_bytes() const;

  // The bits or counters that a key sets; 0 in a table.
  [[nodiscard]] std::uint32_t hashes() const;

  // A file of Guava's may be fuller than its rate allows, so `capacity` then only bounds the count.
  [[nodiscard]] bool from_guava() const;

  // The count at which the partition's part of it has reached its rate, and is full.
  [[nodiscard]] std::uint64_t limit() const;

  // The new keys that it takes once it has `count`.
  [[nodiscard]] std::uint64_t room(std::uint64_t count, Overfill overfill = Overfill::refused) const;

  // False for numbers that no sizing gives, such as those of a damaged record.
  [[nodiscard]] bool valid() const;

  bool operator==(const LayerGeometry&) const = default;
};

}  // namespace bloomery::filter
