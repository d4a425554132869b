#pragma once

#include <bitset>
#include <cstddef>

#include "common/filter/core/expect.hpp"
#include "common/filter/kinds/hash_table/count_widths.hpp"
#include "common/filter/kinds/hash_table/directory.hpp"
#include "common/filter/kinds/hash_table/frames.hpp"

namespace bloomery::filter::table {

// Keys in order, each with a count, in little more than the bits that their order does not imply. No change
// moves more than one page. Which entries share a page or a leaf depends on its past, and no answer does.
//
// What takes memory throws std::bad_alloc, and then loses no entry.
class HashTable {
 public:
  // Sums over the entries.
  struct Totals {
    std::uint64_t entries = 0;
    std::uint64_t count = 0;
    CountWidths widths;
    std::uint64_t digest = 0;

    void change(Key key, std::uint32_t from, std::uint32_t to);
  };

  // For keys up to `largest`. Unless it is `counted`, no count may pass 1.
  HashTable(Key largest, bool counted);

  // These take some dozens of keys, and go through them in steps, each of which loads what the next needs.
  static constexpr std::size_t batch_keys = 64;
  void holds(std::span<const Key> keys, std::span<Answer> answers) const;
  void counts(std::span<const Key> keys, std::span<std::uint32_t> counts) const;

  // Likewise. In order, each key gets the count that `decide(index, count)` gives. With 0 it has no entry.
  void update(std::span<const Key> keys, auto decide) {
    Places places;
    locate(keys, places, Intent::write);
    const std::uint64_t rebuilds = rebuilds_;
    std::bitset<1024> changed_frames;  // by the low bits of their numbers
    for (std::size_t at = 0; at < keys.size(); ++at) {
      Place& place = places[at];
      if (rebuilds_ != rebuilds) locate_again(place, keys[at]);
      std::uint32_t held = 0;
      if (place.leaf != nullptr) {
        auto changed = changed_frames[place.leaf->frame_number % changed_frames.size()];
        if (changed) locate_again(place, keys[at]);
        changed = true;
        held = place.leaf->find(*place.frame, place.position, keys[at]);
      }
      if (const std::uint32_t count = decide(at, held); count != held) set(place, keys[at], held, count);
    }
  }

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

  // Takes or frees memory so as to have about so much, and no less than it needs. That is meant for so many
  // entries, and a page that overflows takes its share at once.
  void reserve(std::uint64_t bytes, std::uint64_t entries);

  [[nodiscard]] const Totals& totals() const { return totals_; }
  [[nodiscard]] Totals recount() const;  // what they should be, by the entries themselves
  [[nodiscard]] std::uint64_t bytes() const { return frames_.size() * Frame::bytes + index_bytes(); }
  [[nodiscard]] std::uint64_t borrowed_bytes() const { return frames_.borrowed_bytes(); }

  // What an empty one takes, and each leaf with its share of the directory.
  static constexpr std::uint64_t least_bytes = 384;
  static constexpr std::uint64_t leaf_bytes = Frame::bytes + sizeof(Leaf) + 4;

 private:
  enum class Rebuild : std::uint8_t { overflow, change, restore };

  enum class Intent : std::uint8_t { read, write };

  // Where the entries of a key's quotient are. It lasts until that leaf changes, or a page is rebuilt.
  struct Place {
    const TablePage* page;
    const Leaf* leaf;  // null in an empty page
    const Frame* frame;
    Leaf::Position position;
  };
  using Places = std::array<Place, batch_keys>;

  void locate(std::span<const Key> keys, Places& places, Intent intent) const;
  [[gnu::noinline]] void locate_again(Place& place, Key key) const;
  void set(const Place& place, Key key, std::uint32_t held, std::uint32_t count);

  [[nodiscard]] std::uint64_t index_bytes() const;

  [[gnu::noinline]] void set_by_rebuilding(TablePage& page, Leaf* leaf, const Entry& entry);
  void replace_leaf(TablePage& page, const Leaf& old, std::vector<Leaf> parts, Run entries);
  void merge_into(const TablePage& page, Run run, Combine combine, Rebuild cause);
  [[gnu::noinline]] void shrink(const TablePage& page);
  void mark_changed(TablePage& page);

  // Adds pages for the entries of a range, with no frames yet: one, or more if it would be too large.
  void plan(Range range, Run entries, Rebuild cause, Directory::Pages& pages) const;
  // They take the place of those in their ranges, and hold the entries.
  void install(Directory::Pages pages, Run entries, Rebuild cause);
  void need_frames(std::size_t frames);
  void release(std::uint32_t frame);

  Directory directory_;
  bool counted_;
  Frames frames_;
  std::size_t frames_used_ = 0;  // the first ones
  std::uint64_t reserved_entries_ = 0;
  Totals totals_;
  std::uint64_t changed_leaves_ = 0;
  std::uint64_t rebuilds_ = 0;
};

// What update() runs for each key stands here, so that it is compiled for each instruction set.

inline void HashTable::Totals::change(Key key, std::uint32_t from, std::uint32_t to) {
  const std::uint64_t difference = std::uint64_t{to} - from;
  entries += std::uint64_t{to > 0} - std::uint64_t{from > 0};
  count += difference;
  widths.change(from, to);
  digest += difference * (probe(key, salt_step, 1).pattern | 1U);
}

inline void HashTable::locate(std::span<const Key> keys, Places& places, Intent intent) const {
  expect(keys.size() <= places.size(), "a place for each key");
  const auto each = [keys, &places](auto step) {
    for (std::size_t at = 0; at < keys.size(); ++at) step(places[at], keys[at]);
  };
  each([this](Place& place, Key key) {
    place.page = directory_.likely_page(key);
    prefetch_line(place.page, offsetof(TablePage, range.last));
    prefetch_line(place.page, offsetof(TablePage, array));
  });
  each([this](Place& place, Key key) {
    if (place.page == nullptr || key > place.page->range.last) [[unlikely]]
      place.page = &directory_.page_of(key);
    place.leaf = place.page->likely_leaf(key);
    prefetch_line(place.leaf);
    prefetch_line(place.leaf, sizeof(Leaf));
  });
  each([this](Place& place, Key key) {
    if (place.leaf == nullptr) return;
    place.leaf = TablePage::leaf_of(place.leaf, key);
    place.frame = frames_.address(place.leaf->frame_number);
    prefetch_line(place.frame);
  });
  if (borrowed_bytes() > 0)
    each([this](Place& place, Key /*key*/) {
      if (place.leaf != nullptr) frames_.will_touch(place.leaf->frame_number);
    });
  each([intent, kernel = active_kernel()](Place& place, Key key) {
    if (place.leaf == nullptr) return;
    place.position = place.leaf->seek(*place.frame, key, kernel);
    const std::size_t end = place.position.slot_end / 8;
    if (intent == Intent::read) {
      const std::size_t if_any = -(bits_from(place.frame, place.position.mark) & 1U);
      prefetch_line(place.frame, (end + 3) & if_any);
      prefetch_line(place.frame, (end - place.leaf->slot_bits() / 4) & if_any);
    } else {
      // The slots after it will move.
#pragma GCC unroll 8
      for (std::size_t byte = block_bytes; byte < Frame::bytes; byte += block_bytes)
        prefetch_line(place.frame, std::min(byte, end + 7));
    }
  });
}

inline void HashTable::set(const Place& place, Key key, std::uint32_t held, std::uint32_t count) {
  // NOLINTBEGIN(*-const-cast): this is not const, and owns both
  auto& page = const_cast<TablePage&>(*place.page);
  auto* leaf = const_cast<Leaf*>(place.leaf);
  // NOLINTEND(*-const-cast)
  mark_changed(page);
  if (leaf == nullptr || (count > 0 && !leaf->can_count_to(count)) ||
      (held == 0 && leaf->bits_used(leaf->last(), 1) > Frame::bits)) {
    set_by_rebuilding(page, leaf, {key, count});
  } else if (held == 0) {
    leaf->insert(frames_.at(leaf->frame_number), place.position, {key, count});
    ++page.entries;
  } else if (count > 0) {
    leaf->set_count(frames_.at(leaf->frame_number), place.position, count);
  } else {
    leaf->erase(frames_.at(leaf->frame_number), place.position);
    --page.entries;
  }
  totals_.change(key, held, count);
  if (count == 0 && page.entries <= page.built_entries / 4 * 3) shrink(page);
}

inline void HashTable::mark_changed(TablePage& page) {
  if (!page.changed) changed_leaves_ += page.leaves().size();
  page.changed = true;
}

}  // namespace bloomery::filter::table
