#pragma once

#include <cstdint>

#include "common/filter/core/hash.hpp"

namespace bloomery::filter {

// The hashes from `first` to `last`, with both.
struct HashRange {
  KeyHash first = 0;
  KeyHash last = 0;

  [[nodiscard]] constexpr bool overlaps(HashRange other) const {
    return first <= other.last && other.first <= last;
  }

  bool operator==(const HashRange&) const = default;
};

// A filter begins with some partitions, its origins, and each of those answers for all hashes that come to
// it. One that has split `depth` times answers for those that begin with `depth` given bits.
struct Span {
  static constexpr unsigned max_depth = 16;

  std::uint8_t depth = 0;
  std::uint16_t prefix = 0;

  [[nodiscard]] constexpr KeyHash first() const { return KeyHash{prefix} << (63 - depth) << 1U; }
  [[nodiscard]] constexpr KeyHash last() const { return first() | UINT64_MAX >> depth; }
  [[nodiscard]] constexpr bool has(KeyHash hash) const { return hash >= first() && hash <= last(); }
  [[nodiscard]] constexpr bool overlaps(Span other) const { return has(other.first()) || other.has(first()); }
  [[nodiscard]] constexpr bool valid() const { return depth <= max_depth && prefix >> depth == 0; }

  // `upper` is 0 or 1.
  [[nodiscard]] constexpr Span half(unsigned upper) const {
    return {static_cast<std::uint8_t>(depth + 1), static_cast<std::uint16_t>(prefix * 2U + upper)};
  }

  bool operator==(const Span&) const = default;
};

}  // namespace bloomery::filter
