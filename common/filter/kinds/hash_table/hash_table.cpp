#include "common/filter/kinds/hash_table/hash_table.hpp"

#include <functional>
#include <ranges>

#include "common/filter/core/expect.hpp"

namespace bloomery::filter::table {
namespace {

// A page divides above the first. Two halves that have no more than the second join.
constexpr std::size_t most_leaves = page_bytes / Frame::bytes;
constexpr std::size_t joined_leaves = most_leaves / 4;

// To a page between two rebuilds.
constexpr std::size_t most_added_leaves = 2;

// That a new leaf has room for, in 256ths.
constexpr std::uint64_t most_growth = 384;

// To rebuild a page costs about as much as to set this share of its entries one by one.
constexpr std::size_t rebuild_share = 16;

Run below(Run entries, Key end) {
  return {entries.begin(), std::ranges::lower_bound(entries, end, {}, &Entry::key)};
}
Run up_to(Run entries, Key last) {
  return {entries.begin(), std::ranges::upper_bound(entries, last, {}, &Entry::key)};
}

}  // namespace

HashTable::HashTable(Key largest, bool counted) : directory_(all_keys(largest)), counted_(counted) {}

void HashTable::locate_again(Place& place, Key key) const {
  dispatch_loop([this, &place, key] {
    place.page = &directory_.page_of(key);
    place.leaf = place.page->likely_leaf(key);
    if (place.leaf == nullptr) return;
    place.leaf = TablePage::leaf_of(place.leaf, key);
    place.frame = &frames_.at(place.leaf->frame_number);
    place.position = place.leaf->seek(*place.frame, key, active_kernel());
  });
}

void HashTable::holds(std::span<const Key> keys, std::span<Answer> answers) const {
  dispatch_loop([this, keys, answers] {
    Places places;
    locate(keys, places, Intent::read);
    auto answer = answers.begin();
    auto place = places.cbegin();
    for (const Key key : keys) {
      *answer++ = static_cast<Answer>(place->leaf != nullptr &&
                                      place->leaf->holds(*place->frame, place->position, key));
      ++place;
    }
  });
}

void HashTable::counts(std::span<const Key> keys, std::span<std::uint32_t> counts) const {
  dispatch_loop([this, keys, counts] {
    Places places;
    locate(keys, places, Intent::read);
    for (std::size_t at = 0; at < keys.size(); ++at) {
      auto& [page, leaf, frame, position] = places[at];
      counts[at] = leaf != nullptr ? leaf->find(*frame, position, keys[at]) : 0;
    }
  });
}

void HashTable::set_by_rebuilding(TablePage& page, Leaf* leaf, const Entry& entry) {
  const auto put = [&entry](Entries& entries) {
    const auto place = std::ranges::lower_bound(entries, entry.key, {}, &Entry::key);
    if (place == entries.end() || place->key != entry.key)
      return static_cast<void>(entries.insert(place, entry));
    place->count = entry.count;
  };
  totals_.widths.reserve(entry.count);
  // A leaf that is full long before the others is one that keys crowd, and would have the page rebuilt often.
  const bool crowded =
      page.entries < page.built_entries + page.built_entries / 64 && page.added_leaves < most_added_leaves;
  if (leaf != nullptr && (crowded || !leaf->can_count_to(entry.count))) {
    Entries entries(leaf->size());
    leaf->decode(frames_.at(leaf->frame_number), entries);
    put(entries);
    const Leaf same{leaf->first, leaf->last(), entries, counted_};
    if (!leaf->can_count_to(entry.count) && same.bits_used(leaf->last()) <= Frame::bits)
      return replace_leaf(page, *leaf, {same}, entries);
    if (crowded) {
      std::vector<Leaf> parts = cut_leaves(leaf->first, leaf->last(), entries, counted_, most_growth);
      parts.pop_back();
      return replace_leaf(page, *leaf, std::move(parts), entries);
    }
  }
  Entries entries = entries_of(page);
  put(entries);
  Directory::Pages pages;
  plan(page.range, entries, Rebuild::overflow, pages);
  install(std::move(pages), entries, Rebuild::overflow);
}

void HashTable::replace_leaf(TablePage& page, const Leaf& old, std::vector<Leaf> parts, Run entries) {
  const std::size_t more = parts.size() - 1;
  const std::ptrdiff_t at = &old - page.array.data();
  const auto new_entries = static_cast<std::uint32_t>(entries.size() - old.size());
  parts.front().frame_number = old.frame_number;
  need_frames(frames_used_ + more);
  page.array.reserve(page.array.size() + more);

  for (Leaf& part : parts | std::views::drop(1)) part.frame_number = Frames::number_at(frames_used_++);
  for (const Leaf& part : parts) {
    part.encode(frames_.at(part.frame_number), entries.first(part.size()));
    entries = entries.subspan(part.size());
  }
  page.array.insert(page.array.erase(page.array.begin() + at), parts.begin(), parts.end());
  page.entries += new_entries;
  page.leaf_count = static_cast<std::uint16_t>(page.leaf_count + more);
  page.added_leaves = static_cast<std::uint8_t>(page.added_leaves + more);
  changed_leaves_ += more;
  ++rebuilds_;
}

void HashTable::need_frames(std::size_t frames) {
  if (frames > frames_.size()) frames_.resize(frames + frames / 64, frames_used_);
}

void HashTable::merge(Run run, Combine combine) {
  while (!run.empty()) {
    const TablePage& page = directory_.page_of(run.front().key);
    const Run share = up_to(run, page.range.last);
    run = run.subspan(share.size());
    if (share.size() * rebuild_share >= page.entries) {
      merge_into(page, share, combine, Rebuild::change);
      continue;
    }
    for (const Entry& entry : share) {
      update({&entry.key, 1},
             [&](std::size_t /*index*/, std::uint32_t held) { return combine(held, entry.count); });
    }
  }
}

void HashTable::merge_into(const TablePage& page, Run run, Combine combine, Rebuild cause) {
  const Entries held = entries_of(page);
  Entries merged;
  merged.reserve(held.size() + run.size());
  Totals totals = totals_;
  auto next = held.begin();
  for (const Entry& given : run) {
    while (next != held.end() && next->key < given.key) merged.push_back(*next++);
    const std::uint32_t before = next != held.end() && next->key == given.key ? next++->count : 0;
    merged.push_back({given.key, combine(before, given.count)});
    totals.change(given.key, before, merged.back().count);
  }
  merged.insert(merged.end(), next, held.end());
  Directory::Pages pages;
  plan(page.range, merged, cause, pages);
  install(std::move(pages), merged, cause);
  totals_ = std::move(totals);
}

void HashTable::shrink(const TablePage& page) {
  Range range = page.range;
  Entries entries = entries_of(page);
  for (std::size_t leaves = page.entries > 0 ? page.leaves().size() : 0; range != directory_.all();
       range = range.parent()) {
    const bool is_lower = range == range.parent().lower();
    const Range other_half = is_lower ? range.parent().upper() : range.parent().lower();
    const TablePage& other = directory_.page_of(other_half.first);
    leaves += other.leaves().size();
    if (other.range != other_half || leaves > joined_leaves) break;
    const Entries more = entries_of(other);
    entries.insert(is_lower ? entries.end() : entries.begin(), more.begin(), more.end());
  }
  Directory::Pages pages;
  plan(range, entries, Rebuild::change, pages);
  install(std::move(pages), entries, Rebuild::change);
}

void HashTable::plan(Range range, Run entries, Rebuild cause, Directory::Pages& pages) const {
  const std::uint64_t growth =
      cause == Rebuild::overflow ? reserved_entries_ * 256 / (totals_.entries + 1) : 0;
  std::vector<Leaf> leaves = cut_leaves(range.first, range.last, entries, counted_,
                                        std::clamp<std::uint64_t>(growth, 256, most_growth));
  if (leaves.size() > most_leaves && cause != Rebuild::restore) {
    const Run lower = below(entries, range.middle());
    plan(range.lower(), lower, cause, pages);
    plan(range.upper(), entries.subspan(lower.size()), cause, pages);
    return;
  }
  pages.try_emplace(range.last, range, entries, std::move(leaves));
}

void HashTable::install(Directory::Pages pages, Run entries, Rebuild cause) {
  std::vector<std::uint32_t> free_frames;
  std::uint64_t changed_leaves = changed_leaves_;
  const Directory::Pages& old = directory_.pages();
  const auto end = old.upper_bound(pages.rbegin()->first);
  for (auto page = old.lower_bound(pages.begin()->second.range.first); page != end; ++page) {
    for (const Leaf& leaf : page->second.leaves()) free_frames.push_back(leaf.frame_number);
    changed_leaves -= page->second.changed ? page->second.leaves().size() : 0;
  }
  std::size_t needed = frames_used_ - free_frames.size();
  for (const TablePage& page : pages | std::views::values) needed += page.leaves().size();
  need_frames(needed);

  changed_leaves_ = changed_leaves;
  for (TablePage& page : pages | std::views::values) {
    for (Leaf& leaf : page.leaves()) {
      if (free_frames.empty()) {
        leaf.frame_number = Frames::number_at(frames_used_++);
      } else {
        leaf.frame_number = free_frames.back();
        free_frames.pop_back();
      }
      leaf.encode(frames_.at(leaf.frame_number), entries.first(leaf.size()));
      entries = entries.subspan(leaf.size());
    }
    if (cause != Rebuild::restore) mark_changed(page);
  }
  ++rebuilds_;
  directory_.replace(std::move(pages));
  // From the end, so that the frame which fills a gap is one in use.
  std::ranges::sort(free_frames, std::greater{});
  for (const std::uint32_t frame : free_frames) release(frame);
}

void HashTable::release(std::uint32_t frame) {
  const std::uint32_t last = Frames::number_at(--frames_used_);
  if (frame == last) return;
  const Key first = (frames_.at(frame) = frames_.at(last)).words.back();
  TablePage& page = directory_.page_of(first);
  Leaf& leaf = page.leaves()[static_cast<std::size_t>(TablePage::leaf_of(page.likely_leaf(first), first) -
                                                      page.leaves().data())];
  expect(leaf.frame_number == last, "a frame that names its leaf");
  leaf.frame_number = frame;
}

Entries HashTable::entries_of(const TablePage& page) const {
  Entries entries;
  entries.reserve(page.entries + 1);  // the one that an add brings
  entries.resize(page.entries);
  std::span<Entry> rest{entries};
  for (std::size_t at = 0; at < page.leaves().size(); ++at) {
    const Frame* ahead =
        frames_.address(page.leaves()[std::min(at + 3, page.leaves().size() - 1)].frame_number);
    for (std::size_t byte = 0; byte < Frame::bytes; byte += block_bytes) prefetch_line(ahead, byte);
    const Leaf& leaf = page.leaves()[at];
    leaf.decode(frames_.at(leaf.frame_number), rest.first(leaf.size()));
    rest = rest.subspan(leaf.size());
  }
  return entries;
}

HashTable::Totals HashTable::recount() const {
  Totals totals;
  for (const TablePage& page : directory_.pages() | std::views::values) {
    for (const Entry& entry : entries_of(page)) totals.change(entry.key, 0, entry.count);
  }
  return totals;
}

Entries HashTable::read(Key from, std::size_t wanted) const {
  Entries entries;
  const Directory::Pages& pages = directory_.pages();
  for (auto next = pages.lower_bound(from); next != pages.end() && entries.size() < wanted; ++next) {
    const TablePage& page = next->second;
    for (std::size_t at = 0; at < page.leaves().size() && entries.size() < wanted; ++at) {
      const Leaf& leaf = page.leaves()[at];
      if (leaf.last() < from) continue;
      entries.resize(entries.size() + leaf.size());
      leaf.decode(frames_.at(leaf.frame_number), std::span{entries}.last(leaf.size()));
      if (leaf.first < from) std::erase_if(entries, [from](const Entry& entry) { return entry.key < from; });
    }
  }
  return entries;
}

const TablePage* HashTable::page(Range range) const {
  const auto found = directory_.pages().find(range.last);
  if (found == directory_.pages().end()) return nullptr;
  return found->second.range == range && found->second.entries > 0 ? &found->second : nullptr;
}

void HashTable::restore(Range range, Run run) {
  const TablePage& around = directory_.page_of(range.first);
  const auto given = [](std::uint32_t /*held*/, std::uint32_t count) { return count; };
  // No checkpoint of ours has pages that overlap.
  if (around.entries > 0 || around.range.first > range.first || around.range.last < range.last)
    return merge(run, given);
  Directory::Pages pages;
  for (Range rest = around.range; rest != range;) {
    const bool is_lower = range.first < rest.middle();
    plan(is_lower ? rest.upper() : rest.lower(), {}, Rebuild::restore, pages);
    rest = is_lower ? rest.lower() : rest.upper();
  }
  plan(range, run, Rebuild::restore, pages);
  install(std::move(pages), run, Rebuild::restore);
  for (const Entry& entry : run) totals_.change(entry.key, 0, entry.count);
}

std::vector<Range> HashTable::take_changed_pages() {
  std::vector<Range> ranges;
  // Reserved first, so that no mark is cleared by a call that then runs out of memory.
  ranges.reserve(std::min<std::size_t>(changed_leaves_, directory_.pages().size()));
  for (TablePage& page : directory_.pages() | std::views::values) {
    if (std::exchange(page.changed, false) && page.entries > 0) ranges.push_back(page.range);
  }
  changed_leaves_ = 0;
  return ranges;
}

std::uint64_t HashTable::index_bytes() const {
  return sizeof *this + directory_.bytes() + frames_used_ * sizeof(Leaf);
}

void HashTable::reserve(std::uint64_t bytes, std::uint64_t entries) {
  reserved_entries_ = entries;
  const std::size_t wanted = std::max<std::size_t>(frames_used_, (bytes - least_bytes) / leaf_bytes);
  if (frames_.size() < wanted || frames_.size() > wanted + wanted / 16) frames_.resize(wanted, frames_used_);
}

}  // namespace bloomery::filter::table
