#include "common/filter/kinds/hash_table/directory.hpp"

#include <ranges>

namespace bloomery::filter::table {

TablePage::TablePage(Range keys, Run its_entries, std::vector<Leaf> its_leaves)
    : range(keys),
      entries(static_cast<std::uint32_t>(its_entries.size())),
      array(std::move(its_leaves)),
      built_entries(entries) {
  if (array.empty()) return;
  lowest = its_entries.front().key;
  leaf_count = static_cast<std::uint16_t>(array.size() - 1);
  if (leaf_count == 1) return;
  const __uint128_t steps = leaf_count - 1U;
  leaves_per_key =
      static_cast<std::uint64_t>((steps << 64U) / (__uint128_t{leaves().back().first - lowest} + 1));
}

Directory::Directory(Range all) : pages_{{all.last, {all, {}, {}}}} {}

void Directory::replace(Pages pages) {
  const Range range{pages.begin()->second.range.first, pages.rbegin()->first};
  pages_.erase(pages_.lower_bound(range.first), pages_.upper_bound(range.last));
  pages_.merge(pages);
  point_cells(range);
  if (pages_.size() > pages_at_cells_ * 3 / 2 || pages_.size() < pages_at_cells_ / 2) make_cells();
}

std::uint64_t Directory::bytes() const {
  constexpr std::size_t node_bytes = 4 * sizeof(void*) + sizeof(Pages::value_type) + sizeof(Leaf);
  return pages_.size() * node_bytes + cells_.size() * sizeof(void*);
}

// A partition's keys fill only a part of all that there are. The cells cover that part, and as much again
// above it, since an import comes in ascending order.
void Directory::make_cells() {
  auto filled = pages_ | std::views::values |
                std::views::filter([](const TablePage& page) { return page.entries > 0; });
  pages_at_cells_ = pages_.size();
  cells_ = std::vector<const TablePage*>{};
  if (filled.empty()) return;
  const Key lowest = filled.front().lowest;
  const TablePage& highest = filled.back();
  const Key span = std::max(highest.lowest, highest.leaves().back().first) - lowest;
  cell_bits_ = width_of(span / pages_.size() / 4);
  cells_first_ = lowest >> cell_bits_ << cell_bits_;
  cells_.resize(std::min(2 * (span >> cell_bits_) + 1, (all().last - cells_first_) >> cell_bits_) + 1);
  point_cells(all());
}

void Directory::point_cells(Range range) {
  const Key offset = range.first - std::min(range.first, cells_first_);
  auto page = pages_.lower_bound(range.first);
  for (Key cell = offset >> cell_bits_; cell < cells_.size(); ++cell) {
    const Key first = cells_first_ + (cell << cell_bits_);
    if (first > range.last) break;
    if (first < range.first) continue;
    while (page->first < first) ++page;
    cells_[cell] = &page->second;
  }
}

}  // namespace bloomery::filter::table
