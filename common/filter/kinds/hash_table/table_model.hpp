#pragma once

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/probe.hpp"
#include "common/filter/kinds/hash_table/count_widths.hpp"
#include "common/filter/kinds/hash_table/entry.hpp"

// A table is one layer. Its geometry has:
//   blocks          the memory that is set aside for it, which alone changes
//   capacity        the most entries that its origin may have, of which limit() is its share
//   blocks_per_key  of whole hashes, how many origins share them; of fingerprints, how many there are for
//                   each key of its capacity
namespace bloomery::filter::table {

extern const LayerModel& hashes_model;
extern const LayerModel& fingerprints_model;

// Of a table with no entry.
constexpr std::uint64_t least_blocks = 15;

// Of its origin. The keys of hashes ascend as those do.
[[nodiscard]] Key largest_key(const LayerGeometry& layer);
[[nodiscard]] constexpr Key key_for(KeyHash hash, Key largest) {
  return largest == UINT64_MAX ? hash : scale(hash, largest + 1);
}

// The first and the last key of its span. Either may belong to a neighbour as well.
[[nodiscard]] std::pair<Key, Key> key_bounds(const LayerGeometry& layer);

// What a table's entries and counts may take of its blocks. It is an estimate in whole numbers, so that all
// replicas find the same keys too many (R7), however their tables lie in memory.
class Allowance {
 public:
  explicit Allowance(const LayerGeometry& layer);

  // What the others take as `count_bits`, and the most by which that rises when one count needs another bit.
  [[nodiscard]] std::uint64_t count_bits(std::uint64_t entries, const CountWidths& widths) const {
    return widths.in_leaves(entries, leaf_entries_, free_count_bits_);
  }
  [[nodiscard]] std::uint64_t count_step(std::uint64_t entries) const {
    return std::min<std::uint64_t>(entries, leaf_entries_);
  }

  [[nodiscard]] bool covers(std::uint64_t entries, std::uint64_t count_bits) const {
    return cost(entries, count_bits) <= units_;
  }

  [[nodiscard]] std::uint64_t entries(std::uint64_t count_bits) const {  // the most that it covers
    return (units_ - std::min(units_, cost(0, count_bits))) / entry_units_;
  }

  // Those that it would keep, were it to shrink now. Empty while it has not far too many.
  [[nodiscard]] std::optional<std::uint64_t> fewer_blocks(std::uint64_t entries,
                                                          std::uint64_t count_bits) const;

  // About the fewest that cover so many, and no fewer.
  [[nodiscard]] static std::uint64_t blocks_for(LayerGeometry layer, std::uint64_t entries,
                                                std::uint64_t count_bits);

  // With room to spare: as much again while it is small, and later an eighth.
  [[nodiscard]] static std::uint64_t ample(std::uint64_t blocks);

 private:
  static constexpr std::uint64_t units_per_bit = 64;
  static constexpr std::uint64_t units_per_count_bit = 80;  // with its share of a leaf's free room

  [[nodiscard]] std::uint64_t cost(std::uint64_t entries, std::uint64_t count_bits) const {
    return entries * entry_units_ + count_bits * units_per_count_bit;
  }
  [[nodiscard]] static std::uint64_t entry_units(const LayerGeometry& layer, std::uint64_t entries);

  std::uint64_t units_;
  std::uint64_t entry_units_;
  std::uint32_t leaf_entries_ = 0;
  std::uint32_t free_count_bits_;  // that an entry's own units include
};

}  // namespace bloomery::filter::table
