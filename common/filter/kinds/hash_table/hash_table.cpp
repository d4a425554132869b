#include "common/filter/kinds/hash_table/hash_table.hpp"

#include <functional>
#include <ranges>

#include "common/filter/core/expect.hpp"

namespace bloomery::filter::table {
namespace {

// A page divides above the first. Two halves that have no more than the second join.
constexpr std::size_t most_leaves = page_bytes / Frame::bytes;
constexpr std::size_t joined_leaves = most_leaves / 4;

// To rebuild a page costs about as much as to set this share of its entries one by one.
constexpr std::size_t rebuild_share = 16;

Run below(Run entries, Key end) {
  return {entries.begin(), std::ranges::lower_bound(entries, end, {}, &Entry::key)};
}
Run up_to(Run entries, Key last) {
  return {entries.begin(), std::ranges::upper_bound(entries, last, {}, &Entry::key)};
}

bool has_counts(Run entries) {
  std::uint32_t all = 0;
  for (const Entry& entry : entries) all |= entry.count;
  return all > 1;
}

void prefetch_line(const void* start, std::size_t byte) {
  constexpr int second_level_cache = 2;
  __builtin_prefetch(static_cast<const std::byte*>(start) + byte, 0, second_level_cache);
}

}  // namespace

void HashTable::Totals::change(Key key, std::uint32_t from, std::uint32_t to) {
  const auto bits = [](std::uint32_t times) { return times > 1 ? std::uint64_t{width_of(times - 1)} : 0; };
  const std::uint64_t difference = std::uint64_t{to} - from;
  entries += std::uint64_t{to > 0} - std::uint64_t{from > 0};
  count += difference;
  count_bits += bits(to) - bits(from);
  digest += difference * (probe(key, salt_step, 1).pattern | 1U);
}

HashTable::HashTable(Key largest) : directory_(all_keys(largest)) {}

void HashTable::locate(std::span<const Key> keys, std::span<Place> places, Intent intent) const {
  for (const Key key : keys) prefetch(key);
  for (std::size_t at = 0; at < keys.size(); ++at) {
    const TablePage& page = directory_.page_of(keys[at]);
    places[at].page = &page;
    if (page.leaves.empty()) continue;
    const std::size_t leaf = page.likely_leaf(keys[at]);
    __builtin_prefetch(&page.leaves[leaf]);
    __builtin_prefetch(page.leaves.data() + leaf + 1);
  }
  for (std::size_t at = 0; at < keys.size(); ++at) {
    const Place& place = places[at] = place_in(*places[at].page, keys[at]);
    if (place.leaf == nullptr) continue;
    const Frame* frame = frames_.address(place.leaf->frame_number);
    const std::size_t slot = place.leaf->likely_slot_byte(place.last, keys[at]);
    constexpr std::size_t leeway = 24;
    prefetch_line(frame, 0);
    prefetch_line(frame, std::min(slot + leeway, Frame::bytes - 1));
    if (intent == Intent::read) {
      prefetch_line(frame, slot - std::min(slot, leeway));
    } else {
      for (std::size_t byte = block_bytes; byte <= slot; byte += block_bytes) prefetch_line(frame, byte);
    }
  }
}

void HashTable::set(const Place& place, const Leaf::Position& at, Key key, std::uint32_t count) {
  // NOLINTBEGIN(*-const-cast): this is not const, and owns both
  auto& page = const_cast<TablePage&>(*place.page);
  auto* leaf = const_cast<Leaf*>(place.leaf);
  // NOLINTEND(*-const-cast)
  mark_changed(page);
  if (count == 0) {
    leaf->erase(frames_.at(leaf->frame_number), place.last, at);
    --page.entries;
    totals_.change(key, at.count, count);
    if (page.entries <= page.built_entries / 4 * 3) shrink(page);
    return;
  }
  if (leaf == nullptr || !leaf->can_count_to(count) ||
      (at.count == 0 && leaf->bits_used(place.last, 1) > Frame::bits)) {
    set_by_rebuilding(page, leaf, place.last, {key, count});
  } else if (at.count > 0) {
    leaf->set_count(frames_.at(leaf->frame_number), at, count);
  } else {
    leaf->insert(frames_.at(leaf->frame_number), place.last, at, {key, count});
    ++page.entries;
  }
  totals_.change(key, at.count, count);
}

void HashTable::set_by_rebuilding(TablePage& page, Leaf* leaf, Key last, const Entry& entry) {
  const auto put = [&entry](Entries& entries) {
    const auto place = std::ranges::lower_bound(entries, entry.key, {}, &Entry::key);
    if (place == entries.end() || place->key != entry.key)
      return static_cast<void>(entries.insert(place, entry));
    place->count = entry.count;
  };
  if (leaf != nullptr && !leaf->can_count_to(entry.count)) {
    Entries entries(leaf->size());
    leaf->decode(frames_.at(leaf->frame_number), entries);
    put(entries);
    if (Leaf wider{leaf->first, last, entries, true}; wider.bits_used(last) <= Frame::bits) {
      wider.frame_number = leaf->frame_number;
      wider.encode(frames_.at(wider.frame_number), entries);
      page.entries += static_cast<std::uint32_t>(wider.size() - leaf->size());
      *leaf = wider;
      return;
    }
  }
  Entries entries = entries_of(page);
  put(entries);
  Directory::Pages pages;
  plan(page.range, entries, Rebuild::change, pages);
  install(std::move(pages), entries, Rebuild::change);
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
      const Place place = place_of(entry.key);
      const Leaf::Position at = find(place, entry.key);
      set(place, at, entry.key, combine(at.count, entry.count));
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
  totals_ = totals;
}

void HashTable::shrink(const TablePage& page) {
  Range range = page.range;
  Entries entries = entries_of(page);
  for (std::size_t leaves = page.entries > 0 ? page.leaves.size() : 0; range != directory_.all();
       range = range.parent()) {
    const bool is_lower = range == range.parent().lower();
    const Range other_half = is_lower ? range.parent().upper() : range.parent().lower();
    const TablePage& other = directory_.page_of(other_half.first);
    leaves += other.leaves.size();
    if (other.range != other_half || leaves > joined_leaves) break;
    const Entries more = entries_of(other);
    entries.insert(is_lower ? entries.end() : entries.begin(), more.begin(), more.end());
  }
  Directory::Pages pages;
  plan(range, entries, Rebuild::change, pages);
  install(std::move(pages), entries, Rebuild::change);
}

void HashTable::plan(Range range, Run entries, Rebuild cause, Directory::Pages& pages) {
  std::vector<Leaf> leaves;
  cut_leaves(range.first, range.last, entries, has_counts(entries), leaves);
  if (leaves.size() > most_leaves && cause == Rebuild::change) {
    const Run lower = below(entries, range.middle());
    plan(range.lower(), lower, cause, pages);
    plan(range.upper(), entries.subspan(lower.size()), cause, pages);
    return;
  }
  TablePage& page = pages[range.last] = {range, {leaves.begin(), leaves.end()}};
  page.entries = page.built_entries = static_cast<std::uint32_t>(entries.size());
  page.lowest = entries.empty() ? range.first : entries.front().key;
  if (leaves.size() > 1) {
    const __uint128_t steps = leaves.size() - 1;
    page.leaves_per_key =
        static_cast<std::uint64_t>((steps << 64U) / (leaves.back().first - page.lowest + 1));
  }
}

void HashTable::install(Directory::Pages pages, Run entries, Rebuild cause) {
  std::vector<std::uint32_t> free_frames;
  std::uint64_t changed_leaves = changed_leaves_;
  const Directory::Pages& old = directory_.pages();
  const auto end = old.upper_bound(pages.rbegin()->first);
  for (auto page = old.lower_bound(pages.begin()->second.range.first); page != end; ++page) {
    for (const Leaf& leaf : page->second.leaves) free_frames.push_back(leaf.frame_number);
    changed_leaves -= page->second.changed ? page->second.leaves.size() : 0;
  }
  std::size_t needed = frames_used_ - free_frames.size();
  for (const TablePage& page : pages | std::views::values) needed += page.leaves.size();
  if (needed > frames_.size()) frames_.resize(needed + needed / 64, frames_used_);

  changed_leaves_ = changed_leaves;
  for (TablePage& page : pages | std::views::values) {
    for (Leaf& leaf : page.leaves) {
      if (free_frames.empty()) {
        leaf.frame_number = static_cast<std::uint32_t>(frames_used_++);
      } else {
        leaf.frame_number = free_frames.back();
        free_frames.pop_back();
      }
      leaf.encode(frames_.at(leaf.frame_number), entries.first(leaf.size()));
      entries = entries.subspan(leaf.size());
    }
    if (cause == Rebuild::change) mark_changed(page);
  }
  ++rebuilds_;
  directory_.replace(std::move(pages));
  // From the end, so that the frame which fills a gap is one in use.
  std::ranges::sort(free_frames, std::greater{});
  for (const std::uint32_t frame : free_frames) release(frame);
}

void HashTable::release(std::uint32_t frame) {
  const auto last = static_cast<std::uint32_t>(--frames_used_);
  if (frame == last) return;
  const Key first = (frames_.at(frame) = frames_.at(last)).words.back();
  TablePage& page = directory_.page_of(first);
  Leaf& leaf = page.leaves[page.leaf_of(first)];
  expect(leaf.frame_number == last, "a frame that names its leaf");
  leaf.frame_number = frame;
}

void HashTable::mark_changed(TablePage& page) {
  if (!page.changed) changed_leaves_ += page.leaves.size();
  page.changed = true;
}

Entries HashTable::entries_of(const TablePage& page) const {
  Entries entries;
  entries.reserve(page.entries + 1);  // the one that an add brings
  entries.resize(page.entries);
  std::span<Entry> rest{entries};
  for (std::size_t at = 0; at < page.leaves.size(); ++at) {
    const Frame* ahead = frames_.address(page.leaves[std::min(at + 3, page.leaves.size() - 1)].frame_number);
    for (std::size_t byte = 0; byte < Frame::bytes; byte += block_bytes) prefetch_line(ahead, byte);
    const Leaf& leaf = page.leaves[at];
    leaf.decode(frames_.at(leaf.frame_number), rest.first(leaf.size()));
    rest = rest.subspan(leaf.size());
  }
  return entries;
}

Entries HashTable::read(Key from, std::size_t wanted) const {
  Entries entries;
  const Directory::Pages& pages = directory_.pages();
  for (auto next = pages.lower_bound(from); next != pages.end() && entries.size() < wanted; ++next) {
    const TablePage& page = next->second;
    for (std::size_t at = 0; at < page.leaves.size() && entries.size() < wanted; ++at) {
      if (page.last_of(at) < from) continue;
      const Leaf& leaf = page.leaves[at];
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

void HashTable::reserve(std::uint64_t bytes) {
  const std::size_t wanted = std::max<std::size_t>(frames_used_, (bytes - least_bytes) / leaf_bytes);
  if (frames_.size() < wanted || frames_.size() > wanted + wanted / 16) frames_.resize(wanted, frames_used_);
}

}  // namespace bloomery::filter::table
