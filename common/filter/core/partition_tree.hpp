#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/filter/core/span.hpp"

namespace bloomery::filter {

// Which partition answers for a hash (R23). A partition's number names one span for good: the origins come
// first, and each split adds the next two numbers, for the lower and the upper half of its parent.
class PartitionTree {
 public:
  // For a split that has not taken effect. Its two numbers answer for nothing.
  static constexpr std::uint32_t no_parent = UINT32_MAX;

  struct Place {
    std::uint32_t origin = 0;
    Span span;
  };

  // Whether each parent answered until then and could split, and the numbers stay within `max_partitions`.
  [[nodiscard]] static bool valid(std::uint32_t origins, std::span<const std::uint32_t> parents);

  // They must be valid.
  explicit PartitionTree(std::uint32_t origins, std::span<const std::uint32_t> parents = {});

  [[nodiscard]] std::uint32_t numbers() const {
    return origins_ + static_cast<std::uint32_t>(halves_.size());
  }
  [[nodiscard]] bool has_split() const { return !cells_.empty(); }
  [[nodiscard]] bool answers(std::uint32_t number) const;
  [[nodiscard]] Place place_of(std::uint32_t number) const {
    return number < origins_ ? Place{number, {}} : halves_[number - origins_];
  }

  // Those that answer, in hash order: all, or those that overlap a place.
  [[nodiscard]] std::vector<std::uint32_t> partitions() const;
  [[nodiscard]] std::vector<std::uint32_t> partitions_in(Place place) const;

  [[nodiscard]] std::uint32_t partition_of(std::uint32_t origin, KeyHash hash) const {
    if (!has_split()) return origin;
    std::uint32_t number = cells_[(std::size_t{origin} << cell_depth_) + (hash >> (63 - cell_depth_) >> 1U)];
    for (unsigned depth = cell_depth_; lower_half_[number] != 0; ++depth)
      number = half_of(number, depth, hash);
    return number;
  }

  // 0 unless it has split.
  [[nodiscard]] std::uint32_t lower_half(std::uint32_t number) const {
    return has_split() ? lower_half_[number] : 0;
  }

 private:
  [[nodiscard]] std::uint32_t half_of(std::uint32_t number, unsigned depth, KeyHash hash) const {
    return lower_half_[number] + static_cast<std::uint32_t>(hash >> (63 - depth) & 1U);
  }
  [[nodiscard]] bool grow(std::span<const std::uint32_t> parents);
  void collect(std::uint32_t number, Span within, std::vector<std::uint32_t>& found) const;

  std::uint32_t origins_;
  unsigned cell_depth_ = 0;
  std::vector<Place> halves_;              // with the origin `no_parent` if they answer for nothing
  std::vector<std::uint32_t> lower_half_;  // by number
  std::vector<std::uint32_t> cells_;       // by origin and a hash's top bits, the way down so far
};

}  // namespace bloomery::filter
