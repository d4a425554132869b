#pragma once

#include <algorithm>

#include "common/filter/kinds/hash_table/bits.hpp"
#include "common/filter/kinds/hash_table/entry.hpp"

namespace bloomery::filter::table {

// The memory of one leaf.
struct alignas(64) Frame {
  static constexpr std::size_t bytes = 512;
  static constexpr std::size_t bits = (bytes - sizeof(Key)) * 8;

  // The last is its leaf's `first`, by which the leaf is found when the frame must move.
  std::array<std::uint64_t, bytes / sizeof(std::uint64_t)> words;
};

// What a new leaf leaves free. Less saves memory, and has pages rebuilt more often.
constexpr std::size_t spare_bits(std::size_t slot_bits) {
  constexpr std::size_t spare_entries = 14;
  return std::max(spare_entries * (1 + slot_bits), Frame::bits * 9 / 100);
}

// The entries of a range of keys, which reaches to the next leaf's, in the code of Elias and Fano. A key less
// `first` is cut into a quotient and a remainder. From the frame's start, each quotient has a 0 and then a 1
// for each of its entries. From the frame's end backwards, each entry has a slot: its remainder, and its
// count less one. The marks end with a 0, and the free bits lie between.
class Leaf {
 public:
  // Where a key's entry is, or would be.
  struct Position {
    std::size_t bit = 0;
    std::size_t slot = 0;
    std::uint32_t count = 0;  // 0 if there is no entry
  };

  // Of the shape that takes the fewest bits for these entries. It has no frame yet.
  Leaf(Key first_key, Key last, Run entries, bool has_counts);

  // Of its frame, once it has so many entries more.
  [[nodiscard]] std::size_t bits_used(Key last, std::size_t more = 0) const {
    return 2 + ((last - first) >> remainder_bits_) + (size_ + more) * (1 + slot_bits());
  }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t slot_bits() const { return std::size_t{remainder_bits_} + count_bits_; }
  [[nodiscard]] bool can_count_to(std::uint32_t count) const {
    return std::uint64_t{count - 1} >> count_bits_ == 0;
  }

  void encode(Frame& frame, Run entries) const;
  void decode(const Frame& frame, std::span<Entry> entries) const;

  [[nodiscard]] Position find(const Frame& frame, Key key) const {
    Position at = start_of_quotient(frame, key);
    for (; (bits_from(&frame, at.bit) & 1U) != 0; ++at.bit, ++at.slot) {
      const std::uint64_t held = remainder_in(frame, at.slot);
      if (held == remainder_of(key)) at.count = count_in(frame, at.slot);
      if (held >= remainder_of(key)) break;
    }
    return at;
  }

  // As find(), with no branch for all but the rare quotient of more than three entries.
  [[nodiscard]] bool holds(const Frame& frame, Key key) const {
    const Position at = start_of_quotient(frame, key);
    const std::uint64_t marks = bits_from(&frame, at.bit);
    std::uint64_t matches = 0;
#pragma GCC unroll 3
    for (std::size_t step = 0; step < 3; ++step) {
      const std::size_t bit = slots_from(std::min<std::size_t>(at.slot + step + 1, size_));
      matches |= std::uint64_t{(bits_from(&frame, bit) & low_bits(remainder_bits_)) == remainder_of(key)}
                 << step;
    }
    const std::uint64_t own = marks & ~(marks + 1);
    if (own > 7) [[unlikely]]
      return find(frame, key).count > 0;
    return (matches & own) != 0;
  }

  // It must have the bits, and be able to count so far.
  void insert(Frame& frame, Key last, const Position& at, const Entry& entry) {
    move_up(frame.words.data(), at.bit, marks_end(last), 1);
    set_field(&frame, at.bit, 1, 1);
    move_down(frame.words.data(), slots_from(size_), slots_from(at.slot), slot_bits());
    set_field(&frame, slots_from(at.slot + 1), remainder_bits_, remainder_of(entry.key));
    if (count_bits_ > 0) set_count(frame, at, entry.count);
    ++size_;
  }
  void set_count(Frame& frame, const Position& at, std::uint32_t count) const {
    set_field(&frame, slots_from(at.slot + 1) + remainder_bits_, count_bits_, count - 1);
  }
  void erase(Frame& frame, Key last, const Position& at) {
    move_down(frame.words.data(), at.bit + 1, marks_end(last), 1);
    move_up(frame.words.data(), slots_from(size_), slots_from(at.slot + 1), slot_bits());
    --size_;
  }

  // About the byte of its frame at which a key's slot lies, were the keys evenly spread.
  [[nodiscard]] std::size_t likely_slot_byte(Key last, Key key) const {
    const auto quotients = static_cast<std::uint32_t>((last - first) >> remainder_bits_) + 1;
    const auto before = static_cast<std::uint32_t>(((key - first) >> remainder_bits_) * size_ * slot_bits());
    return (Frame::bits - before / quotients) / 8;
  }

  Key first;
  std::uint32_t frame_number = 0;

 private:
  [[nodiscard]] std::size_t slots_from(std::size_t slots) const { return Frame::bits - slots * slot_bits(); }
  [[nodiscard]] std::size_t marks_end(Key last) const {
    return 2 + ((last - first) >> remainder_bits_) + size_;
  }
  [[nodiscard]] std::uint64_t remainder_of(Key key) const {
    return (key - first) & low_bits(remainder_bits_);
  }
  [[nodiscard]] std::uint64_t remainder_in(const Frame& frame, std::size_t slot) const {
    return bits_from(&frame, slots_from(slot + 1)) & low_bits(remainder_bits_);
  }
  [[nodiscard]] std::uint32_t count_in(const Frame& frame, std::size_t slot) const {
    const std::uint64_t field = bits_from(&frame, slots_from(slot + 1) + remainder_bits_);
    return static_cast<std::uint32_t>(field & low_bits(count_bits_)) + 1;
  }
  [[nodiscard]] Position start_of_quotient(const Frame& frame, Key key) const {
    const std::size_t quotient = (key - first) >> remainder_bits_;
    const std::size_t zero = select_zero(frame.words.data(), quotient);
    return {.bit = zero + 1, .slot = zero - quotient};
  }

  std::uint16_t size_;
  std::uint8_t remainder_bits_;
  std::uint8_t count_bits_;
};

// Appends leaves for the entries of a range of keys, each with room left for some more. `has_counts` may be
// false if all counts are 1.
void cut_leaves(Key first, Key last, Run entries, bool has_counts, std::vector<Leaf>& leaves);

}  // namespace bloomery::filter::table
