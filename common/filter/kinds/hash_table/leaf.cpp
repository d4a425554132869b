#include "common/filter/kinds/hash_table/leaf.hpp"

namespace bloomery::filter::table {
namespace {

unsigned widest_count(Run entries) {
  std::uint32_t all = 0;
  for (const Entry& entry : entries) all |= entry.count - 1;
  return width_of(all);
}

}  // namespace

Leaf::Leaf(Key first_key, Key last, Run entries, bool has_counts)
    : first(first_key),
      size_(static_cast<std::uint16_t>(entries.size())),
      remainder_bits_(
          static_cast<std::uint8_t>(std::min(width_of((last - first) / entries.size() / 2), widest_field))),
      count_bits_(static_cast<std::uint8_t>(has_counts ? widest_count(entries) : 0)) {}

void Leaf::encode(Frame& frame, Run entries) const {
  const Leaf shape = *this;  // which no store to the frame can change
  std::memset(&frame, 0, slots_from(size_) / 8);
  BitWriter slots{&frame, slots_from(size_)};
  for (std::size_t slot = entries.size(); slot-- > 0;) {
    slots.put(shape.remainder_of(entries[slot].key), shape.remainder_bits_);
    if (shape.count_bits_ > 0) slots.put(entries[slot].count - 1, shape.count_bits_);
  }
  for (std::size_t slot = 0; slot < entries.size(); ++slot) {
    const std::size_t bit = 1 + ((entries[slot].key - shape.first) >> shape.remainder_bits_) + slot;
    frame.words[bit / 64] |= std::uint64_t{1} << (bit % 64);
  }
  frame.words.back() = first;
}

void Leaf::decode(const Frame& frame, std::span<Entry> entries) const {
  const Leaf shape = *this;
  std::size_t word = 0;
  std::uint64_t marks = frame.words[0];
  for (std::size_t slot = 0; slot < entries.size(); ++slot, marks &= marks - 1) {
    while (marks == 0) marks = frame.words[++word];
    const std::uint64_t quotient = word * 64 + static_cast<std::size_t>(std::countr_zero(marks)) - slot - 1;
    entries[slot] = {shape.first + (quotient << shape.remainder_bits_) + shape.remainder_in(frame, slot),
                     shape.count_bits_ > 0 ? shape.count_in(frame, slot) : 1};
  }
}

void cut_leaves(Key first, Key last, Run entries, bool has_counts, std::vector<Leaf>& leaves) {
  constexpr int guesses = 2;
  for (std::size_t size = Frame::bits / 64; !entries.empty(); entries = entries.subspan(size)) {
    for (int turn = 0;; ++turn) {
      size = std::clamp<std::size_t>(size, 1, std::min(entries.size(), Frame::bits));
      const Key end = size < entries.size() ? entries[size].key - 1 : last;
      const Leaf leaf{first, end, entries.first(size), has_counts};
      const std::size_t used = leaf.bits_used(end);
      const std::size_t allowed = Frame::bits - spare_bits(leaf.slot_bits());
      if (used <= allowed && (turn >= guesses || size == entries.size())) {
        leaves.push_back(leaf);
        first = end + 1;
        break;
      }
      size = size * allowed / used;
    }
  }
}

}  // namespace bloomery::filter::table
