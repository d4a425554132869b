#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "common/filter/core/geometry.hpp"

// A block is four planes of eight 32-bit words; plane `b` holds bit `b` of each four-bit counter, so one
// vector operation works on all eight counters of a probe.
namespace bloomery::filter::counters {

constexpr std::size_t counter_block_bytes = 128;
constexpr std::size_t planes = 4;
constexpr std::uint32_t counters_per_word = 32;

// A counter that reaches this is stuck, and never changes again (R3).
constexpr std::uint32_t top = 15;

// Of some counters, or of a change to them.
struct Totals {
  std::uint64_t sum = 0;
  std::uint64_t nonzero = 0;
  std::uint64_t stuck = 0;

  Totals operator+(const Totals& more) const {
    return {sum + more.sum, nonzero + more.nonzero, stuck + more.stuck};
  }
  Totals operator-(const Totals& less) const {
    return {sum - less.sum, nonzero - less.nonzero, stuck - less.stuck};
  }
};

// Never passed by value: how that is done depends on the instruction set.
using Plane [[gnu::vector_size(32), gnu::may_alias]] = std::uint32_t;
using PlaneWords [[gnu::vector_size(32)]] = std::uint64_t;

inline bool any_bit(const Plane& plane) {
  const auto words = reinterpret_cast<PlaneWords>(plane);
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

// Counts the counters that up to 2^32 - 1 probes pick out, without leaving the vector registers.
class Tally {
 public:
  // Each word has one bit set, or none.
  void add(const Plane& picked) { words_ += -picked >> 31; }

  [[nodiscard]] std::uint64_t total() const {
    std::uint64_t sum = 0;
    for (std::size_t word = 0; word < block_words; ++word) sum += words_[word];
    return sum;
  }

 private:
  Plane words_{};
};

// By how much Totals have risen, or fallen.
struct Change {
  Tally sum;
  Tally nonzero;
  Tally stuck;

  [[nodiscard]] Totals total() const { return {sum.total(), nonzero.total(), stuck.total()}; }
};

// The eight counters of one probe. The low five bits of byte `w` of its pattern name the one in word `w`.
class Counters {
 public:
  static constexpr std::size_t lines = counter_block_bytes / block_bytes;

  static bool holds(std::byte* block, std::uint64_t pattern) { return !Counters{block, pattern}.any_zero(); }

  Counters(std::byte* block, std::uint64_t pattern) : planes_{reinterpret_cast<Plane*>(block)} {
    const auto low = static_cast<std::uint32_t>(pattern);
    const auto high = static_cast<std::uint32_t>(pattern >> 32);
    const Plane places =
        Plane{low, low, low, low, high, high, high, high} >> Plane{0, 8, 16, 24, 0, 8, 16, 24};
    mask_ = Plane{1, 1, 1, 1, 1, 1, 1, 1} << (places & (counters_per_word - 1));
  }

  [[nodiscard]] bool any_zero() const {
    return any_bit(mask_ & ~(planes_[0] | planes_[1] | planes_[2] | planes_[3]));
  }

  [[nodiscard]] std::uint32_t least() const {
    Plane values{};
#pragma GCC unroll 4
    for (std::uint32_t plane = 0; plane < planes; ++plane) values |= -(planes_[plane] & mask_) >> 31 << plane;
    std::uint32_t result = top;
    for (std::size_t word = 0; word < block_words; ++word) result = std::min(result, +values[word]);
    return result;
  }

  // Both leave a counter that is stuck, and tell whether any changed.
  bool increment(Change& rise) {
    const Plane raised = mask_ & ~(planes_[0] & planes_[1] & planes_[2] & planes_[3]);
    rise.sum.add(raised);
    rise.nonzero.add(mask_ & ~(planes_[0] | planes_[1] | planes_[2] | planes_[3]));
    rise.stuck.add(raised & planes_[1] & planes_[2] & planes_[3]);
    Plane carry = raised;
#pragma GCC unroll 4
    for (std::size_t plane = 0; plane < planes; ++plane) {
      planes_[plane] ^= carry;
      carry &= ~planes_[plane];
    }
    return any_bit(raised);
  }

  // Two probes of a key that was never added can meet at a counter of 1, which must not wrap.
  bool decrement(Change& fall) {
    const Plane lowered = mask_ & ~(planes_[0] & planes_[1] & planes_[2] & planes_[3]) &
                          (planes_[0] | planes_[1] | planes_[2] | planes_[3]);
    fall.sum.add(lowered);
    fall.nonzero.add(lowered & ~(planes_[1] | planes_[2] | planes_[3]));
    Plane borrow = lowered;
#pragma GCC unroll 4
    for (std::size_t plane = 0; plane < planes; ++plane) {
      planes_[plane] ^= borrow;
      borrow &= planes_[plane];
    }
    return any_bit(lowered);
  }

 private:
  Plane mask_;
  Plane* planes_;
};

// A block as plain words: `words_per_plane` of the lowest plane, then the next.
constexpr std::size_t words_per_plane = counter_block_bytes / planes / sizeof(std::uint64_t);
using BlockWords = std::array<std::uint64_t, planes * words_per_plane>;

inline BlockWords words_at(std::span<const std::byte> blocks, std::size_t at) {
  BlockWords words;
  std::memcpy(words.data(), &blocks[at], sizeof words);
  return words;
}

// A sum that passes a counter's top stays there.
inline void add_counters(std::span<std::byte> into, std::span<const std::byte> from) {
  for (std::size_t at = 0; at < into.size(); at += counter_block_bytes) {
    BlockWords sum = words_at(into, at);
    const BlockWords given = words_at(from, at);
    for (std::size_t column = 0; column < words_per_plane; ++column) {
      std::uint64_t carry = 0;
      for (std::size_t word = column; word < sum.size(); word += words_per_plane) {
        const std::uint64_t half = sum[word] ^ given[word];
        const std::uint64_t next = (sum[word] & given[word]) | (half & carry);
        sum[word] = half ^ carry;
        carry = next;
      }
      for (std::size_t word = column; word < sum.size(); word += words_per_plane) sum[word] |= carry;
    }
    std::memcpy(&into[at], sum.data(), sizeof sum);
  }
}

inline Totals total_counters(std::span<const std::byte> blocks) {
  const auto ones = [](std::uint64_t word) { return static_cast<std::uint64_t>(std::popcount(word)); };
  Totals totals;
  for (std::size_t at = 0; at < blocks.size(); at += counter_block_bytes) {
    const BlockWords words = words_at(blocks, at);
    for (std::size_t column = 0; column < words_per_plane; ++column) {
      std::uint64_t any = 0;
      std::uint64_t all = UINT64_MAX;
#pragma GCC unroll 4
      for (std::size_t plane = 0; plane < planes; ++plane) {
        const std::uint64_t word = words[plane * words_per_plane + column];
        totals.sum += ones(word) << plane;
        any |= word;
        all &= word;
      }
      totals.nonzero += ones(any);
      totals.stuck += ones(all);
    }
  }
  return totals;
}

}  // namespace bloomery::filter::counters
