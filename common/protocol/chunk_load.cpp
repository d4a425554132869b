#include "common/protocol/chunk_load.hpp"

#include <algorithm>

namespace bloomery {

void Coverage::add(DumpRange range) {
  if (range.first >= range.end) return;
  const auto first = std::ranges::lower_bound(ranges, range.first, {}, &DumpRange::end);
  const auto end = std::ranges::upper_bound(ranges, range.end, {}, &DumpRange::first);
  if (first != end) range = {std::min(range.first, first->first), std::max(range.end, std::prev(end)->end)};
  ranges.insert(ranges.erase(first, end), range);
}

bool Coverage::has(DumpRange range) const {
  if (range.first >= range.end) return true;
  const auto found = std::ranges::lower_bound(ranges, range.end, {}, &DumpRange::end);
  return found != ranges.end() && found->first <= range.first;
}

bool Coverage::valid() const {
  const auto touch = [](DumpRange lower, DumpRange upper) { return lower.end >= upper.first; };
  return std::ranges::all_of(ranges, [](DumpRange range) { return range.first < range.end; }) &&
         std::ranges::adjacent_find(ranges, touch) == ranges.end();
}

}  // namespace bloomery
