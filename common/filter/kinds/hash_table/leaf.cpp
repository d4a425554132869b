#include "common/filter/kinds/hash_table/leaf.hpp"

#include <ranges>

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
      slot_bits_(static_cast<std::uint8_t>(remainder_bits_ + (has_counts ? widest_count(entries) : 0))) {}

// Both work on a copy of the leaf, which no store can change.
void Leaf::encode(Frame& frame, Run entries) const {
  dispatch_loop([this, &frame, entries] {
    const Leaf leaf = *this;
    Frame* const out = &frame;
    const Run run = entries;
    std::memset(out, 0, slots_from(size_) / 8);
    BitWriter slots{out, slots_from(size_)};
    if (leaf.count_bits() == 0) {
#pragma GCC unroll 2
      for (const Entry& entry : run | std::views::reverse)
        slots.put(leaf.remainder_of(entry.key), leaf.remainder_bits_);
    } else {
      for (const Entry& entry : run | std::views::reverse) {
        slots.put(leaf.remainder_of(entry.key), leaf.remainder_bits_);
        slots.put(entry.count - 1, leaf.count_bits());
      }
    }
    std::size_t marks = 0;
#pragma GCC unroll 2
    for (const Entry& entry : run) {
      const std::size_t bit = ((entry.key - leaf.first) >> leaf.remainder_bits_) + ++marks;
      out->words[bit / 64] |= std::uint64_t{1} << (bit % 64);
    }
    out->words.back() = leaf.first;
  });
}

void Leaf::decode(const Frame& frame, std::span<Entry> entries) const {
  dispatch_loop([this, &frame, entries] {
    const Leaf leaf = *this;
    const Frame* const in = &frame;
    const std::span<Entry> run = entries;
    const std::uint64_t* word = in->words.data();
    std::uint64_t marks = *word;
    std::size_t before = -std::size_t{1};  // the word's first bit, less the marks of earlier entries and one
    std::size_t slot = Frame::bits;
    for (Entry& entry : run) {
      for (; marks == 0; before += 64) marks = *++word;
      const std::uint64_t quotient = before-- + static_cast<std::size_t>(std::countr_zero(marks));
      marks &= marks - 1;
      slot -= leaf.slot_bits();
      entry = {leaf.first + (quotient << leaf.remainder_bits_) +
                   (bits_from(in, slot) & low_bits(leaf.remainder_bits_)),
               1};
    }
    for (std::size_t at = 0; leaf.count_bits() > 0 && at < run.size(); ++at)
      run[at].count = leaf.count_at(*in, leaf.slots_from(at));
  });
}

std::vector<Leaf> cut_leaves(Key first, Key last, Run entries, bool has_counts, std::size_t growth) {
  std::vector<Leaf> leaves;
  // A leaf's size is guessed from that of the one before, and mended until it is about right.
  for (std::size_t size = Frame::bits / 64; !entries.empty(); entries = entries.subspan(size)) {
    for (int turn = 0;; ++turn) {
      size = std::clamp<std::size_t>(size, 1, std::min(entries.size(), Frame::bits));
      const Key end = size < entries.size() ? entries[size].key - 1 : last;
      const Leaf leaf{first, end, entries.first(size), has_counts};
      const std::size_t used = leaf.bits_used(end, size * growth / 256 - size);
      const std::size_t allowed = Frame::bits - spare_bits(leaf.slot_bits());
      const std::size_t better = size * allowed / used;
      if (better >= size && (better == size || turn >= 2 || size == entries.size())) {
        leaves.push_back(leaf);
        first = end + 1;
        break;
      }
      size = better;
    }
  }
  if (!leaves.empty()) leaves.push_back(Leaf::after(last));
  return {leaves.begin(), leaves.end()};  // with no spare capacity
}

}  // namespace bloomery::filter::table
