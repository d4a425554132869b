#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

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

inline void set_field(void* array, std::size_t at, unsigned width, std::uint64_t value) {
  std::byte* const place = static_cast<std::byte*>(array) + at / 8;
  std::uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  word = (word & ~(low_bits(width) << (at % 8))) | value << (at % 8);
  std::memcpy(place, &word, sizeof word);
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

// Both move the bits from `first` to `end`, and change no bit outside their new place.
inline void move_down(std::uint64_t* words, std::size_t first, std::size_t end, std::size_t by) {
  if (first == end) return;
  overwrite_bits(words, first - by, end - by, [words, by](std::size_t lowest, std::size_t highest) {
    const std::uint64_t* const from = words + by / 64;
    for (std::size_t at = lowest; at <= highest; ++at)
      words[at] = from[at] >> (by % 64) | (from[at + 1] << 1U) << (63 - by % 64);
  });
}

inline void move_up(std::uint64_t* words, std::size_t first, std::size_t end, std::size_t by) {
  if (first == end) return;
  overwrite_bits(words, first + by, end + by, [words, by](std::size_t lowest, std::size_t highest) {
    const std::size_t back = by / 64;
    for (std::size_t at = highest + 1; at-- > lowest;) {
      const std::uint64_t carried = at > back ? words[at - back - 1] : 0;
      words[at] = words[at - back] << (by % 64) | (carried >> 1U) >> (63 - by % 64);
    }
  });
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
inline unsigned select_one(std::uint64_t word, unsigned rank) {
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
inline std::size_t select_zero(const std::uint64_t* words, std::size_t rank) {
  for (std::size_t first = 0;; first += 4) {
    std::array<std::size_t, 5> before{};
#pragma GCC unroll 4
    for (std::size_t at = 0; at < 4; ++at)
      before[at + 1] = before[at] + static_cast<std::size_t>(std::popcount(~words[first + at]));
    if (rank < before[4]) {
      const std::size_t at =
          std::size_t{rank >= before[1]} + std::size_t{rank >= before[2]} + std::size_t{rank >= before[3]};
      return (first + at) * 64 + select_one(~words[first + at], static_cast<unsigned>(rank - before[at]));
    }
    rank -= before[4];
  }
}

}  // namespace bloomery::filter::table
