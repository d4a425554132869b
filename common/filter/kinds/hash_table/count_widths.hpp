#pragma once

#include <algorithm>
#include <vector>

#include "common/filter/kinds/hash_table/bits.hpp"

namespace bloomery::filter::table {

// How many of a table's counts, less one, need how many bits.
class CountWidths {
 public:
  // After this, a change to no more than that count takes no memory.
  void reserve(std::uint32_t count) { wider_than_.resize(std::max(wider_than_.size(), width(count))); }

  void change(std::uint32_t from, std::uint32_t to) {
    if (width(from) == width(to)) return;
    reserve(to);
    for (std::size_t bits = width(from); bits < width(to); ++bits) ++wider_than_[bits];
    for (std::size_t bits = width(to); bits < width(from); ++bits) --wider_than_[bits];
    sum_ += width(to) - width(from);
  }

  // A leaf gives all its entries the bits of its largest count. These are the bits that so many entries then
  // have, beyond the first `free_bits` of each, if no two large counts share a leaf until they must.
  [[nodiscard]] std::uint64_t in_leaves(std::uint64_t entries, std::uint64_t leaf_entries,
                                        std::size_t free_bits) const {
    std::uint64_t rest = sum_;
    std::size_t bits = 0;
    for (; rest > 0 && (bits < free_bits || wider_than_[bits] * leaf_entries > entries); ++bits)
      rest -= wider_than_[bits];
    return (bits - std::min(bits, free_bits)) * entries + rest * leaf_entries;
  }

 private:
  static std::size_t width(std::uint32_t count) { return count > 1 ? width_of(count - 1) : 0; }

  std::vector<std::uint64_t> wider_than_;  // by a number of bits
  std::uint64_t sum_ = 0;
};

}  // namespace bloomery::filter::table
