#pragma once

#include <map>
#include <utility>
#include <vector>

#include "common/filter/core/probe.hpp"
#include "common/filter/kinds/hash_table/leaf.hpp"

namespace bloomery::filter::table {

// The keys that begin with the same bits.
struct Range {
  Key first = 0;
  Key last = 0;

  [[nodiscard]] Key middle() const { return first + (last - first) / 2 + 1; }
  [[nodiscard]] Range lower() const { return {first, middle() - 1}; }
  [[nodiscard]] Range upper() const { return {middle(), last}; }
  [[nodiscard]] Range parent() const {
    const Key varying = (last - first) * 2 + 1;
    return {first & ~varying, first | varying};
  }

  bool operator==(const Range&) const = default;
};

// The smallest that has 0 and this key, and some more.
constexpr Range all_keys(Key largest) { return {0, UINT64_MAX >> std::countl_zero(largest | 0xffU)}; }

// The leaves of a range. It is what is rebuilt when one of them is full, and what a checkpoint writes.
struct TablePage {
  TablePage(Range keys, Run its_entries, std::vector<Leaf> its_leaves);

  [[nodiscard]] std::span<const Leaf> leaves() const { return {array.data(), leaf_count}; }
  [[nodiscard]] std::span<Leaf> leaves() { return {array.data(), leaf_count}; }

  // The leaf in which a key would lie, were the keys evenly spread. Null if it has none.
  [[nodiscard]] const Leaf* likely_leaf(Key key) const {
    return array.data() + std::min<std::size_t>(scale(key - lowest, leaves_per_key), leaf_count - 1U);
  }

  // Goes on from there. The guess is seldom off by more than one, and in which direction cannot be predicted.
  [[nodiscard]] static const Leaf* leaf_of(const Leaf* likely, Key key) {
    const Leaf* leaf = likely + std::size_t{likely->last() < key} - std::size_t{likely->first > key};
    while (key - leaf->first > leaf->last() - leaf->first) [[unlikely]]
      leaf += leaf->first > key ? -1 : 1;
    return leaf;
  }

  // A check reads these, and the first word of the array.
  Range range;
  Key lowest = 0;                    // of its keys when it was built
  std::uint64_t leaves_per_key = 0;  // times 2^64
  std::uint16_t leaf_count = 0;
  std::uint8_t added_leaves = 0;  // since it was built
  bool changed = false;
  std::uint32_t entries = 0;
  std::vector<Leaf> array;

  std::uint32_t built_entries = 0;
};

// A table's pages, whose ranges cover all its keys. An array by the keys' top bits finds nearly all of them;
// keys that were chosen to crowd cost a search of the tree, and no more memory.
class Directory {
 public:
  using Pages = std::map<Key, TablePage>;  // by the last of each range

  // With one empty page.
  explicit Directory(Range all);

  // Likely the page of the key, which is not read. May be null.
  [[nodiscard]] const TablePage* likely_page(Key key) const {
    const Key cell = (key - cells_first_) >> cell_bits_;
    return cell < cells_.size() ? cells_[cell] : nullptr;
  }
  [[nodiscard]] const TablePage& page_of(Key key) const {
    const TablePage* page = likely_page(key);
    return page != nullptr && key <= page->range.last ? *page : pages_.lower_bound(key)->second;
  }
  [[nodiscard]] TablePage& page_of(Key key) {
    return const_cast<TablePage&>(
        std::as_const(*this).page_of(key));  // NOLINT(*-const-cast): this is not const
  }

  // These take the place of the pages in their ranges, which together are those of whole pages.
  void replace(Pages pages);

  [[nodiscard]] const Pages& pages() const { return pages_; }
  [[nodiscard]] Pages& pages() { return pages_; }
  [[nodiscard]] Range all() const { return {0, pages_.rbegin()->first}; }
  [[nodiscard]] std::uint64_t bytes() const;  // without the leaves

 private:
  void make_cells();
  void point_cells(Range range);

  Pages pages_;
  std::vector<const TablePage*> cells_;  // each has the page of its first key
  Key cells_first_ = 0;
  unsigned cell_bits_ = 0;
  std::size_t pages_at_cells_ = 1;  // when those were made
};

}  // namespace bloomery::filter::table
