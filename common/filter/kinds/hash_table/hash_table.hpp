#pragma once

#include <optional>

#include "common/filter/kinds/hash_table/directory.hpp"
#include "common/filter/kinds/hash_table/frames.hpp"

namespace bloomery::filter::table {

// Keys in order, each with a count, in little more than the bits that their order does not imply. No change
// moves more than one page. Which entries share a page or a leaf depends on its past, and no answer does.
//
// What takes memory throws std::bad_alloc, and then loses no entry.
class HashTable {
 public:
  // The leaf of a key. It lasts until the next change that rebuilds a page.
  struct Place {
    const TablePage* page;
    const Leaf* leaf;  // null in an empty page
    Key last;          // of the leaf's range
  };

  // Sums over the entries.
  struct Totals {
    std::uint64_t entries = 0;
    std::uint64_t count = 0;
    std::uint64_t count_bits = 0;  // that each count less one has
    std::uint64_t digest = 0;

    void change(Key key, std::uint32_t from, std::uint32_t to);
  };

  enum class Intent : std::uint8_t { read, write };

  // For keys up to `largest`.
  explicit HashTable(Key largest);

  // Finds the places of some dozens of keys in steps, each of which loads what the next needs for all of
  // them.
  void locate(std::span<const Key> keys, std::span<Place> places, Intent intent) const;
  void prefetch(Key key) const { __builtin_prefetch(directory_.likely_page(key)); }
  [[nodiscard]] Place place_of(Key key) const { return place_in(directory_.page_of(key), key); }
  [[nodiscard]] std::uint64_t rebuilds() const { return rebuilds_; }

  [[nodiscard]] bool holds(const Place& place, Key key) const {
    return place.leaf != nullptr && place.leaf->holds(frames_.at(place.leaf->frame_number), key);
  }
  [[nodiscard]] Leaf::Position find(const Place& place, Key key) const {
    return place.leaf != nullptr ? place.leaf->find(frames_.at(place.leaf->frame_number), key)
                                 : Leaf::Position{};
  }

  // Gives the key that find() has just looked for another count. With 0 it leaves.
  void set(const Place& place, const Leaf::Position& at, Key key, std::uint32_t count);

  // Each key of the run gets the count `combine(held, given)`, which is not 0.
  using Combine = std::uint32_t (*)(std::uint32_t, std::uint32_t);
  void merge(Run run, Combine combine);

  // The entries from `from` on: at least `wanted` if there are so many, and a leaf more at most.
  [[nodiscard]] Entries read(Key from, std::size_t wanted) const;

  // The pages that have entries, for checkpoints. restore() makes a page of just that range, so that its next
  // change replaces what is stored; it is no change itself.
  [[nodiscard]] const TablePage* page(Range range) const;
  [[nodiscard]] Entries entries_of(const TablePage& page) const;
  void restore(Range range, Run run);
  [[nodiscard]] std::uint64_t changed_bytes() const { return changed_leaves_ * Frame::bytes; }
  [[nodiscard]] std::vector<Range> take_changed_pages();

  // Takes or frees memory so as to have about so much, and no less than it needs.
  void reserve(std::uint64_t bytes);

  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] std::uint64_t bytes() const { return frames_.size() * Frame::bytes + index_bytes(); }
  [[nodiscard]] std::uint64_t borrowed_bytes() const { return frames_.borrowed_bytes(); }

  // What an empty one takes, and each leaf with its share of the directory.
  static constexpr std::uint64_t least_bytes = 384;
  static constexpr std::uint64_t leaf_bytes = Frame::bytes + sizeof(Leaf) + 4;

 private:
  enum class Rebuild : std::uint8_t { change, restore };

  [[nodiscard]] static Place place_in(const TablePage& page, Key key) {
    if (page.leaves.empty()) return {&page, nullptr, 0};
    const std::size_t leaf = page.leaf_of(key);
    return {&page, &page.leaves[leaf], page.last_of(leaf)};
  }
  [[nodiscard]] std::uint64_t index_bytes() const;

  void set_by_rebuilding(TablePage& page, Leaf* leaf, Key last, const Entry& entry);
  void merge_into(const TablePage& page, Run run, Combine combine, Rebuild cause);
  void shrink(const TablePage& page);
  void mark_changed(TablePage& page);

  // Adds pages for the entries of a range, with no frames yet: one, or more if it would be too large.
  static void plan(Range range, Run entries, Rebuild cause, Directory::Pages& pages);
  // They take the place of those in their ranges, and hold the entries.
  void install(Directory::Pages pages, Run entries, Rebuild cause);
  void release(std::uint32_t frame);

  Directory directory_;
  Frames frames_;
  std::size_t frames_used_ = 0;  // the first ones
  Totals totals_;
  std::uint64_t changed_leaves_ = 0;
  std::uint64_t rebuilds_ = 0;
};

}  // namespace bloomery::filter::table
