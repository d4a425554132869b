#include "common/filter/kinds/hash_table/table_state.hpp"

#include <functional>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/kernel.hpp"
#include "common/filter/kinds/hash_table/run_format.hpp"

namespace bloomery::filter::table {
namespace {

std::uint32_t larger_count(std::uint32_t held, std::uint32_t given) { return std::max(held, given); }
std::uint32_t summed_count(std::uint32_t held, std::uint32_t given) { return held + given; }

// Pages of a valid piece may overlap only if it is forged. Each key then counts once, so that no sum wraps.
Entries entries_of(const Piece& piece) {
  Entries entries;
  for (const Page& page : piece.pages) {
    const Entries run = decode_run(page.bytes).value();
    const auto first =
        entries.empty() ? run.begin() : std::ranges::upper_bound(run, entries.back().key, {}, &Entry::key);
    entries.insert(entries.end(), first, run.end());
  }
  return entries;
}

}  // namespace

TableState::TableState(std::span<const LayerState> layers) {
  expect(layers.size() == 1 && layers.front().geometry.valid(), "one valid layer");
  const LayerGeometry& geometry = layers.front().geometry;
  parts_ = std::make_unique<Parts>(
      Parts{geometry, Allowance{geometry}, largest_key(geometry), geometry.limit(),
            geometry.kind().can(Capability::count),
            HashTable{largest_key(geometry), geometry.kind().can(Capability::count)}});
  set_blocks(geometry.blocks);
}

std::uint64_t TableState::bytes() const {
  return std::max(parts_->geometry.blocks * block_bytes, parts_->table.bytes());
}

void TableState::set_allowance(std::uint64_t blocks) {
  parts_->geometry.blocks = blocks;
  parts_->allowance = Allowance{parts_->geometry};
}

void TableState::set_blocks(std::uint64_t blocks) {
  LayerGeometry geometry = parts_->geometry;
  geometry.blocks = blocks;
  parts_->table.reserve(blocks * block_bytes, Allowance{geometry}.entries(count_bits()));
  set_allowance(blocks);
}

void TableState::in_batches(std::span<const KeyHash> hashes, auto act) const {
  std::array<Key, HashTable::batch_keys> keys;
  // Of about one size, as a short batch waits for its loads.
  for (std::size_t first = 0, left = (hashes.size() + keys.size() - 1) / keys.size(); left > 0; --left) {
    const std::size_t count = (hashes.size() - first) / left;
    for (std::size_t at = 0; at < count; ++at) keys[at] = key_for(hashes[first + at]);
    act(first, std::span{keys}.first(count));
    first += count;
  }
}

void TableState::update(std::span<const KeyHash> hashes, auto decide) {
  in_batches(hashes, [&](std::size_t first, std::span<const Key> keys) {
    dispatch_loop([&] {
      parts_->table.update(keys,
                           [&](std::size_t at, std::uint32_t count) { return decide(first + at, count); });
    });
  });
}

void TableState::check(std::span<const KeyHash> hashes, std::span<Answer> answers) const {
  expect(answers.size() >= hashes.size(), "a slot for each key");
  in_batches(hashes, [&](std::size_t first, std::span<const Key> keys) {
    parts_->table.holds(keys, answers.subspan(first));
  });
}

void TableState::counts(std::span<const KeyHash> hashes, std::span<std::uint32_t> counts) const {
  expect(counts.size() >= hashes.size(), "a slot for each key");
  in_batches(hashes, [&](std::size_t first, std::span<const Key> keys) {
    parts_->table.counts(keys, counts.subspan(first));
  });
}

Shortage TableState::shortage_at(std::uint32_t count) const {
  if (count == top_count) return Shortage::top_count;
  if (count == 0 && totals().entries >= parts_->limit) return Shortage::capacity;
  // A count needs another bit after each power of two.
  const bool covered =
      count == 0 ? parts_->allowance.covers(totals().entries + 1, count_bits())
                 : !std::has_single_bit(count) ||
                       parts_->allowance.covers(
                           totals().entries, count_bits() + parts_->allowance.count_step(totals().entries));
  return covered ? Shortage::none : Shortage::memory;
}

std::size_t TableState::add(std::span<const KeyHash> hashes, std::span<Answer> answers,
                            Overfill /*overfill*/) {
  expect(answers.size() >= hashes.size(), "a slot for each key");
  std::size_t unsettled = 0;
  update(hashes, [&](std::size_t at, std::uint32_t count) {
    answers[at] = count == 0 ? Answer::yes : Answer::no;
    if (count > 0 && !parts_->counts) return count;
    if (shortage_at(count) == Shortage::none) return count + 1;
    answers[at] = Answer::unsettled;
    ++unsettled;
    return count;
  });
  return unsettled;
}

void TableState::remove(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill /*overfill*/) {
  expect(answers.size() >= hashes.size(), "a slot for each key");
  // The allowance falls key by key, so that it does not depend on the batches. Memory follows at the end.
  const auto follow = [this] {
    if (const auto blocks = parts_->allowance.fewer_blocks(totals().entries, count_bits()))
      set_allowance(*blocks);
  };
  bool removed = false;
  update(hashes, [&](std::size_t at, std::uint32_t count) {
    if (std::exchange(removed, count > 0)) follow();
    answers[at] = count == 0 ? Answer::no : Answer::yes;
    return count - std::min(count, 1U);
  });
  if (removed) follow();
  parts_->table.reserve(parts_->geometry.blocks * block_bytes, parts_->allowance.entries(count_bits()));
}

Shortage TableState::shortage(const Goal& /*goal*/, std::span<const KeyHash> unsettled) const {
  std::vector<std::uint32_t> held(unsettled.size());
  counts(unsettled, held);
  Shortage least = Shortage::top_count;
  for (const std::uint32_t count : held)
    least = std::min(least, count > 0 && !parts_->counts ? Shortage::none : shortage_at(count));
  return least;
}

Growth TableState::growth(const Goal& goal, std::uint64_t keys, std::uint64_t most_bytes) const {
  LayerGeometry grown = parts_->geometry;
  const std::uint64_t held = grown.blocks;
  const std::uint64_t entries = totals().entries;
  const std::uint64_t bits = count_bits() + (parts_->counts ? parts_->allowance.count_step(entries) : 0);
  const std::uint64_t needed =
      Allowance::blocks_for(grown, entries + std::min(keys, grown.room(entries)), bits);
  std::uint64_t blocks = Allowance::ample(std::max(needed, held));
  // On the way to the size that it was told, it takes longer steps, and stops there.
  const std::uint64_t planned = Allowance::blocks_for(
      grown, share_of_capacity(partition_capacity(goal.capacity, goal.partitions), grown.depth), bits);
  if (planned >= needed && planned > held + held / 256)
    blocks = std::min(std::max(blocks, held + held / 3), planned);

  grown.blocks = std::min(blocks, held + most_bytes / block_bytes);
  if (grown.blocks < std::min(blocks, held + 1 + held / least_growth_share)) return {};
  return {{grown}, (grown.blocks - held) * block_bytes};
}

void TableState::grow(const LayerState& layer) {
  set_blocks(std::max(parts_->geometry.blocks, layer.geometry.blocks));
}

std::uint64_t TableState::digest_of(const HashTable::Totals& sums) const {
  return probe(sums.digest ^ sums.count, parts_->geometry.blocks * salt_step, 1).pattern;
}

const TablePage* TableState::page(PageId id) const {
  const std::optional<Range> range = range_of(id);
  return range ? parts_->table.page(*range) : nullptr;
}

StoredPage TableState::stored_page(PageId id) const {
  const TablePage* stored = page(id);
  expect(stored != nullptr, "a page of the partition");
  const Entries entries = parts_->table.entries_of(*stored);
  // To decode and encode it takes far longer than to copy it.
  constexpr std::size_t bytes_read_per_entry = 128;
  return {encode_run(entries), entries.size() * bytes_read_per_entry};
}

bool TableState::restore_page(PageId id, std::span<const std::byte> bytes) {
  const std::optional<Range> range = range_of(id);
  const std::optional<Entries> entries =
      decode_run({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  if (!range || !entries) return false;
  parts_->table.restore(*range, *entries);
  return true;
}

std::vector<PageId> TableState::take_changed_pages() {
  std::vector<PageId> ids;
  for (const Range& range : parts_->table.take_changed_pages()) ids.push_back(page_at(range.middle()));
  return ids;
}

// The same keys give the same pieces, however they lie in memory.
Cut TableState::cut(PageId from, std::uint32_t max_pages) const {
  Cut cut{{.layers = layers()}};
  cut.piece.layers.front().geometry.blocks = least_blocks;
  const std::optional<Key> first = key_of(from);
  if (!first) return cut;
  const Entries entries = parts_->table.read(*first, max_pages * (piece_page_entries + 1) + 1);
  Run rest{entries};
  while (!rest.empty() && cut.piece.pages.size() < max_pages) {
    std::size_t size = std::min(rest.size(), piece_page_entries);
    if (size < rest.size() && page_at(rest[size].key) == page_at(rest[size - 1].key)) ++size;
    cut.piece.pages.push_back({page_at(rest.front().key), encode_run(rest.first(size))});
    rest = rest.subspan(size);
  }
  if (!rest.empty()) cut.next = page_at(rest.front().key);
  return cut;
}

std::optional<std::uint64_t> TableState::bytes_to_load(const Piece& piece) const {
  LayerGeometry theirs = piece.layers.front().geometry;
  theirs.blocks = parts_->geometry.blocks;
  if (theirs != parts_->geometry) return std::nullopt;
  std::uint64_t entries = totals().entries;
  std::uint64_t given_bytes = 0;
  for (const Page& page : piece.pages) {
    entries += entries_in(page.bytes);
    given_bytes += page.bytes.size();
  }
  const std::uint64_t blocks = std::max(Allowance::blocks_for(theirs, entries, count_bits()), theirs.blocks);
  // Its size tells of its counts, and is below what they take in a table.
  return std::max((blocks - theirs.blocks) * block_bytes, parts_->counts ? 2 * given_bytes : 0);
}

void TableState::merge(Run run, HashTable::Combine combine) {
  parts_->table.merge(run, combine);
  if (!parts_->allowance.covers(totals().entries, count_bits()))
    set_blocks(Allowance::blocks_for(parts_->geometry, totals().entries, count_bits()));
}

HashTable::Combine TableState::union_count() const { return parts_->counts ? summed_count : larger_count; }

void TableState::load(const Piece& piece) { merge(entries_of(piece), larger_count); }

Patch TableState::patch_for(std::span<const KeyHash> hashes, Span span) const {
  Patch patch{.layers = layers_over(layers(), span)};
  patch.layers.front().geometry.blocks = least_blocks;
  for (const KeyHash hash : hashes) {
    // A hash beyond the cut may share the entry that lies on it.
    const KeyHash nearest = std::clamp(hash, span.first(), span.last());
    if (key_for(nearest) == key_for(hash)) patch.hashes.push_back(nearest);
  }
  patch.values.resize(patch.hashes.size());
  counts(patch.hashes, patch.values);
  return patch;
}

void TableState::apply(const Patch& patch) {
  const std::uint32_t most = parts_->counts ? top_count : 1;
  update(patch.hashes, [&](std::size_t at, std::uint32_t held) {
    return parts_->geometry.span().has(patch.hashes[at]) ? std::min(patch.values[at], most) : held;
  });
  const std::uint64_t bits = count_bits();
  set_blocks(parts_->allowance.covers(totals().entries, bits)
                 ? parts_->allowance.fewer_blocks(totals().entries, bits).value_or(parts_->geometry.blocks)
                 : Allowance::blocks_for(parts_->geometry, totals().entries, bits));
}

std::vector<std::uint64_t> TableState::keys_gained(const Piece& piece) const {
  const Entries entries = entries_of(piece);
  std::uint64_t gained = 0;
  std::array<Key, HashTable::batch_keys> keys{};
  std::array<std::uint32_t, HashTable::batch_keys> held{};
  for (std::size_t first = 0; first < entries.size(); first += keys.size()) {
    const Run some = Run{entries}.subspan(first, std::min(keys.size(), entries.size() - first));
    std::ranges::transform(some, keys.begin(), &Entry::key);
    parts_->table.counts(std::span{keys}.first(some.size()), held);
    for (std::size_t at = 0; at < some.size(); ++at) {
      if (parts_->counts && some[at].count > top_count - held[at]) return {count_overflow};
      gained += held[at] == 0 ? 1U : 0U;
    }
  }
  return {gained};
}

bool TableState::unite(const Piece& piece, Overfill /*overfill*/) {
  if (keys_gained(piece).front() > parts_->geometry.room(totals().entries)) return false;
  merge(entries_of(piece), union_count());
  return true;
}

void TableState::unite_whole(const PieceStore& other, std::span<const std::uint64_t> /*gained*/) {
  other.for_each_piece([this](const Piece& piece) { merge(entries_of(piece), union_count()); });
}

}  // namespace bloomery::filter::table
