#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "common/filter/core/kernel.hpp"

// Arrays of bits, in which bit `b` is bit `b mod 8` of byte `b div 8`. Each must be followed by eight bytes
// that may be read.
namespace bloomery::filter::table {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie in memory");

// The most bits that one load or store moves, wherever they start.
constexpr unsigned widest_field = 56;

constexpr std::uint64_t low_bits(unsigned count) { return (std::uint64_t{1} << count) - 1; }  // below 64
constexpr unsigned width_of(std::uint64_t value) { return static_cast<unsigned>(std::bit_width(value)); }

// At least `widest_field` bits from `at` on.
inline std::uint64_t bits_from(const void* array, std::size_t at) {
  std::uint64_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(array) + at / 8, sizeof word);
  return word >> (at % 8);
}

// By whole words, as the moves write them: a load that spans two recent stores must wait for both.
inline void set_field(std::uint64_t* words, std::size_t at, unsigned width, std::uint64_t value) {
  std::uint64_t* const word = words + at / 64;
  const std::uint64_t mask = low_bits(width);
  word[0] = (word[0] & ~(mask << (at % 64))) | value << (at % 64);
  word[1] = (word[1] & ~(mask >> 1U >> (63 - at % 64))) | value >> 1U >> (63 - at % 64);
}

// The address may be a guess that lies in no object, and `start` may be null, so the sum is one of numbers.
inline void prefetch_line(const void* start, std::size_t byte = 0) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(start) + byte));
}

// Writes fields one after the other. It clears the bits before the first in its byte, and some after the
// last.
class BitWriter {
 public:
  BitWriter(void* array, std::size_t at) : next_(static_cast<std::byte*>(array) + at / 8), used_(at % 8) {}

  void put(std::uint64_t value, unsigned width) {
    pending_ |= value << used_;
    std::memcpy(next_, &pending_, sizeof pending_);
    used_ += width;
    next_ += used_ / 8;
    pending_ >>= used_ / 8 * 8;
    used_ %= 8;
  }

 private:
  std::byte* next_;
  std::size_t used_;
  std::uint64_t pending_ = 0;
};

// Gives the words that hold bits `first` to `end`, which are some, the values of `fill`; but only those bits.
void overwrite_bits(std::uint64_t* words, std::size_t first, std::size_t end, auto fill) {
  const std::size_t lowest = first / 64;
  const std::size_t highest = (end - 1) / 64;
  const std::uint64_t below = low_bits(first % 64);
  const std::uint64_t above = ~std::uint64_t{1} << ((end - 1) % 64);
  const std::uint64_t kept_below = words[lowest] & below;
  const std::uint64_t kept_above = words[highest] & above;
  fill(lowest, highest);
  words[lowest] = (words[lowest] & ~below) | kept_below;
  words[highest] = (words[highest] & ~above) | kept_above;
}

// Never passed by value: how that is done depends on the instruction set.
using FourWords [[gnu::vector_size(32), gnu::aligned(8), gnu::may_alias]] = std::uint64_t;

// Both move the bits from `first` to `end`, and change no bit outside their new place.
inline void move_down(std::uint64_t* words, std::size_t first, std::size_t end, std::size_t by) {
  if (first == end) return;
  overwrite_bits(words, first - by, end - by, [words, by](std::size_t lowest, std::size_t highest) {
    const std::uint64_t* const from = words + by / 64;
    const std::size_t right = by % 64;
    const std::size_t left = 63 - right;
    const auto four = [](const std::uint64_t* place) -> const FourWords& {
      return *reinterpret_cast<const FourWords*>(place);
    };
    if (highest - lowest < 3) {
      for (std::size_t at = lowest; at <= highest; ++at)
        words[at] = from[at] >> right | (from[at + 1] << 1U) << left;
      return;
    }
    // The last four overlap others, and so are read first.
    const FourWords last = four(from + highest - 3) >> right | (four(from + highest - 2) << 1U) << left;
    for (std::size_t at = lowest; at + 3 < highest; at += 4)
      *reinterpret_cast<FourWords*>(words + at) = four(from + at) >> right | (four(from + at + 1) << 1U)
                                                                                 << left;
    *reinterpret_cast<FourWords*>(words + highest - 3) = last;
  });
}

inline void move_up(std::uint64_t* words, std::size_t first, std::size_t end, std::size_t by) {
  if (first == end) return;
  overwrite_bits(words, first + by, end + by, [words, by](std::size_t lowest, std::size_t highest) {
    const std::size_t back = by / 64;
    const std::size_t left = by % 64;
    const std::size_t right = 63 - left;
    const auto four = [](const std::uint64_t* place) -> const FourWords& {
      return *reinterpret_cast<const FourWords*>(place);
    };
    if (highest - lowest < 3 || lowest <= back) {
      for (std::size_t at = highest + 1; at-- > lowest;)
        words[at] = words[at - back] << left | ((at > back ? words[at - back - 1] : 0) >> 1U) >> right;
      return;
    }
    const FourWords last =
        four(words + lowest - back) << left | (four(words + lowest - back - 1) >> 1U) >> right;
    for (std::size_t at = highest - 3; at > lowest; at -= std::min<std::size_t>(at, 4))
      *reinterpret_cast<FourWords*>(words + at) =
          four(words + at - back) << left | (four(words + at - back - 1) >> 1U) >> right;
    *reinterpret_cast<FourWords*>(words + lowest) = last;
  });
}

// As move_up() by one bit, for few words. What it leaves at `first` is 0.
inline void open_bit(std::uint64_t* words, std::size_t first, std::size_t end) {
  const std::uint64_t above = ~std::uint64_t{1} << (end % 64);
  const std::uint64_t kept_above = words[end / 64] & above;
  std::uint64_t moved = words[first / 64] & ~low_bits(first % 64);
  words[first / 64] += moved;
  for (std::size_t at = first / 64 + 1; at <= end / 64; ++at) {
    const std::uint64_t carried = moved >> 63U;
    moved = words[at];
    words[at] = moved << 1U | carried;
  }
  words[end / 64] = (words[end / 64] & ~above) | kept_above;
}

inline constexpr auto places_in_byte = [] {
  std::array<std::array<std::uint8_t, 8>, 256> places{};
  for (std::size_t byte = 0; byte < places.size(); ++byte) {
    for (std::size_t bit = 0, rank = 0; bit < 8; ++bit) {
      if ((byte >> bit & 1U) != 0) places[byte][rank++] = static_cast<std::uint8_t>(bit);
    }
  }
  return places;
}();

// The place of the set bit that has `rank` others below it.
inline unsigned select_one(std::uint64_t word, unsigned rank, [[maybe_unused]] Kernel kernel) {
#if defined(__x86_64__)
  // Some processors that have only AVX2 take a hundred cycles for this.
  if (kernel == Kernel::avx512) {
    asm("pdep %0, %1, %0" : "+r"(word) : "r"(std::uint64_t{1} << rank));
    return static_cast<unsigned>(std::countr_zero(word));
  }
#endif
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  std::uint64_t sums = word - (word >> 1U & 0x55 * each_byte);
  sums = (sums & 0x33 * each_byte) + (sums >> 2U & 0x33 * each_byte);
  sums = ((sums + (sums >> 4U)) & 0x0f * each_byte) * each_byte;  // of each byte and those below it
  const std::uint64_t passed = ((rank * each_byte | 0x80 * each_byte) - sums) & 0x80 * each_byte;
  const auto place = static_cast<unsigned>(std::popcount(passed)) * 8;
  return place + places_in_byte[word >> place & 0xffU][rank - (sums << 8U >> place & 0xffU)];
}

// Likewise of a clear bit, which must exist. The words are read four at a time, since a branch for each would
// mostly be mispredicted.
inline std::size_t select_zero(const std::uint64_t* words, std::size_t rank, Kernel kernel) {
  const auto zeros = [words](std::size_t at) { return static_cast<std::size_t>(std::popcount(~words[at])); };
  for (std::size_t at = 0;; at += 4) {
    const std::size_t in_two = zeros(at) + zeros(at + 1);
    const std::size_t in_four = in_two + zeros(at + 2) + zeros(at + 3);
    if (rank >= in_four) {
      rank -= in_four;
      continue;
    }
    const auto pass = [&at, &rank](std::size_t count, std::size_t in_those) {
      const std::size_t passed = -std::size_t{rank >= in_those};
      at += count & passed;
      rank -= in_those & passed;
    };
    pass(2, in_two);
    pass(1, zeros(at));
    return at * 64 + select_one(~words[at], static_cast<unsigned>(rank), kernel);
  }
}

}  // namespace bloomery::filter::table
