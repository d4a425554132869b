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

// The entries of a range of keys in the code of Elias and Fano. A key less `first` is cut into a quotient and
// a remainder. From the frame's start, each quotient is marked by a 0, and then a 1 for each of its entries;
// one more 0 ends the marks. From the frame's end backwards, each entry has a slot: its remainder, and its
// count less one. The free bits lie between.
//
// Leaves stand in an array that ends with one of no entries, since a range ends where the next one begins.
class Leaf {
 public:
  // Where a key's entry is, or would be.
  struct Position {
    std::uint32_t mark;
    std::uint32_t slot_end;  // a bit of the frame, as `mark` is
  };

  // Of the shape that takes the fewest bits for these entries. It has no frame yet.
  Leaf(Key first_key, Key last, Run entries, bool has_counts);
  [[nodiscard]] static Leaf after(Key last) { return Leaf{last + 1}; }

  [[nodiscard]] Key last() const { return this[1].first - 1; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t slot_bits() const { return slot_bits_; }
  [[nodiscard]] bool can_count_to(std::uint32_t count) const {
    return std::uint64_t{count - 1} >> count_bits() == 0;
  }

  // Of its frame, were this its last key, once it has so many entries more.
  [[nodiscard]] std::size_t bits_used(Key last, std::size_t more = 0) const {
    return marks_end(last) + more + (size_ + more) * slot_bits_;
  }

  void encode(Frame& frame, Run entries) const;
  void decode(const Frame& frame, std::span<Entry> entries) const;

  // Where the entries of a key's quotient begin.
  [[nodiscard]] Position seek(const Frame& frame, Key key, Kernel kernel) const {
    const std::size_t quotient = (key - first) >> remainder_bits_;
    const std::size_t zero = select_zero(frame.words.data(), quotient, kernel);
    return {static_cast<std::uint32_t>(zero + 1), static_cast<std::uint32_t>(slots_from(zero - quotient))};
  }

  // Moves on from there to the key's own place, and gives its count or 0. It takes two entries at a time, and
  // no branch but for a quotient that has more, since branches here would mostly be mispredicted.
  [[nodiscard]] std::uint32_t find(const Frame& frame, Position& at, Key key) const {
    for (;;) {
      const auto [marks, one, two] = next_two(frame, at);
      const std::uint64_t wanted = remainder_of(key);
      const std::uint32_t below =
          (marks & unsigned{one < wanted}) + (marks & marks >> 1U & unsigned{two < wanted});
      at = {at.mark + below, at.slot_end - below * slot_bits_};
      if (below == 2) [[unlikely]]
        continue;
      const std::uint32_t held = marks >> below & unsigned{(below == 0 ? one : two) == wanted};
      return count_bits() > 0 && held != 0 ? count_at(frame, at.slot_end) : held;
    }
  }

  [[nodiscard]] bool holds(const Frame& frame, Position at, Key key) const {
    const auto [marks, one, two] = next_two(frame, at);
    if ((marks & 7U) == 7) [[unlikely]]
      return find(frame, at, key) > 0;
    return (marks &
            (unsigned{one == remainder_of(key)} | (marks >> 1U & unsigned{two == remainder_of(key)}))) != 0;
  }

  // It must have the bits, and be able to count so far.
  void insert(Frame& frame, Position at, const Entry& entry) {
    open_bit(frame.words.data(), at.mark, marks_end(last()));
    frame.words[at.mark / 64] |= std::uint64_t{1} << (at.mark % 64);
    move_down(frame.words.data(), slots_from(size_), at.slot_end, slot_bits_);
    // A slot of no bits lies at the very end, and set_field() touches the word after its own.
    if (slot_bits_ > 0) [[likely]]
      set_field(frame.words.data(), at.slot_end - slot_bits_, remainder_bits_, remainder_of(entry.key));
    if (count_bits() > 0) set_count(frame, at, entry.count);
    ++size_;
  }
  void set_count(Frame& frame, Position at, std::uint32_t count) const {
    set_field(frame.words.data(), at.slot_end - count_bits(), count_bits(), count - 1);
  }
  void erase(Frame& frame, Position at) {
    move_down(frame.words.data(), at.mark + 1, marks_end(last()), 1);
    move_up(frame.words.data(), slots_from(size_), at.slot_end - slot_bits_, slot_bits_);
    --size_;
  }

  Key first;
  std::uint32_t frame_number = 0;

 private:
  explicit Leaf(Key first_key) : first(first_key) {}

  // The marks from a position on, and two remainders that mean nothing unless those say so.
  struct NextTwo {
    std::uint32_t marks;
    std::uint64_t one;
    std::uint64_t two;
  };
  [[nodiscard]] NextTwo next_two(const Frame& frame, Position at) const {
    const auto marks = static_cast<std::uint32_t>(bits_from(&frame, at.mark));
    // Any other slot could lie in a line that was not prefetched, or before the frame.
    const std::uint32_t one = (at.slot_end - slot_bits_) & -(marks & 1U);
    const std::uint32_t two = one - (slot_bits_ & -(marks & marks >> 1U & 1U));
    return {marks, bits_from(&frame, one) & low_bits(remainder_bits_),
            bits_from(&frame, two) & low_bits(remainder_bits_)};
  }

  [[nodiscard]] unsigned count_bits() const { return unsigned{slot_bits_} - remainder_bits_; }
  [[nodiscard]] std::size_t slots_from(std::size_t slots) const { return Frame::bits - slots * slot_bits_; }
  [[nodiscard]] std::size_t marks_end(Key last) const {
    return 2 + ((last - first) >> remainder_bits_) + size_;
  }
  [[nodiscard]] std::uint64_t remainder_of(Key key) const {
    return (key - first) & low_bits(remainder_bits_);
  }
  [[nodiscard]] std::uint32_t count_at(const Frame& frame, std::size_t slot_end) const {
    return static_cast<std::uint32_t>(bits_from(&frame, slot_end - count_bits()) & low_bits(count_bits())) +
           1;
  }

  std::uint16_t size_ = 0;
  std::uint8_t remainder_bits_ = 0;
  std::uint8_t slot_bits_ = 0;
};

// The leaves for the entries of a range of keys, and the one that ends them; none if there is no entry.
// `has_counts` may be false if all counts are 1. Each has spare bits even once it has grown by the factor
// `growth` / 256.
[[nodiscard]] std::vector<Leaf> cut_leaves(Key first, Key last, Run entries, bool has_counts,
                                           std::size_t growth);

}  // namespace bloomery::filter::table
