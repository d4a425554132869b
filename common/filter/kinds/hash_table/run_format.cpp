#include "common/filter/kinds/hash_table/run_format.hpp"

#include "common/filter/kinds/hash_table/table_model.hpp"

namespace bloomery::filter::table {
namespace {

constexpr std::size_t run_head_bytes = sizeof(std::uint32_t) + sizeof(Key);
constexpr std::size_t group_entries = 64;
constexpr std::size_t group_head_bytes = 2;
constexpr unsigned half_key_bits = 32;

constexpr std::size_t group_bytes(std::size_t entries, unsigned gap_bits, unsigned count_bits) {
  return group_head_bytes + (entries * (gap_bits + count_bits) + 7) / 8;
}
constexpr std::size_t most_run_bytes(std::size_t entries) {
  return run_head_bytes + (entries / group_entries + 1) * group_bytes(group_entries, 64, 32);
}
static_assert(most_run_bytes(piece_page_entries + 1) <= page_bytes);

// Empty unless they are a run that such a table may hold.
std::optional<Entries> entries_for(std::span<const LayerState> layers, std::string_view bytes) {
  std::optional<Entries> entries = decode_run(bytes);
  if (!entries || entries->back().key > largest_key(layers.front().geometry)) return std::nullopt;
  if (!layers.front().geometry.kind().can(Capability::count) &&
      std::ranges::any_of(*entries, [](const Entry& entry) { return entry.count > 1; }))
    return std::nullopt;
  return entries;
}

class RunPages final : public PageFormat {
  [[nodiscard]] bool may_store(std::span<const LayerState> layers, PageId id) const override {
    const std::optional<Range> range = range_of(id);
    return range && range->last <= all_keys(largest_key(layers.front().geometry)).last;
  }

  [[nodiscard]] std::optional<std::string_view> unpack(std::span<const LayerState> layers, PageId id,
                                                       std::string_view stored,
                                                       std::string& /*buffer*/) const override {
    const std::optional<Range> range = range_of(id);
    const std::optional<Entries> entries = entries_for(layers, stored);
    if (!range || !entries || entries->front().key < range->first || entries->back().key > range->last)
      return std::nullopt;
    return stored;
  }

  [[nodiscard]] bool fits_piece(std::span<const LayerState> layers, PageId id,
                                std::string_view bytes) const override {
    if (bytes.size() < run_head_bytes || entries_in(bytes) > piece_page_entries + 1) return false;
    const std::optional<Entries> entries = entries_for(layers, bytes);
    const auto [first, last] = key_bounds(layers.front().geometry);
    return entries && page_at(entries->front().key) == id && entries->front().key >= first &&
           entries->back().key <= last;
  }

  [[nodiscard]] Piece reframe(const Piece& piece, Span span) const override {
    return within({piece.partition, layers_over(piece.layers, span)}, piece.pages,
                  {span.first(), span.last()});
  }

  [[nodiscard]] Piece within(const Piece& piece, HashRange range) const override {
    return within({piece.partition, piece.layers}, piece.pages, range);
  }

  [[nodiscard]] static Piece within(Piece framed, std::span<const Page> pages, HashRange range) {
    const Key largest = largest_key(framed.layers.front().geometry);
    const Key first = key_for(range.first, largest);
    const Key last = key_for(range.last, largest);
    for (auto page = pages.begin(); page != pages.end() && page->id <= page_at(last); ++page) {
      if (page + 1 != pages.end() && page[1].id <= page_at(first)) continue;
      const Entries entries = decode_run(page->bytes).value();
      const Run kept{std::ranges::lower_bound(entries, first, {}, &Entry::key),
                     std::ranges::upper_bound(entries, last, {}, &Entry::key)};
      if (kept.empty()) continue;
      framed.pages.push_back(
          kept.size() == entries.size() ? *page : Page{page_at(kept.front().key), encode_run(kept)});
    }
    return framed;
  }

  [[nodiscard]] KeyHash last_hash(const Piece& piece) const override {
    const LayerGeometry& layer = piece.layers.front().geometry;
    const __uint128_t next_key = __uint128_t{decode_run(piece.pages.back().bytes).value().back().key} + 1;
    const __uint128_t last = ((next_key << 64U) - 1) / (__uint128_t{largest_key(layer)} + 1);
    return std::min(static_cast<KeyHash>(last), layer.span().last());
  }
};

}  // namespace

std::string encode_run(Run run) {
  std::string bytes(most_run_bytes(run.size()) + sizeof(std::uint64_t), '\0');
  const auto size = static_cast<std::uint32_t>(run.size());
  std::memcpy(bytes.data(), &size, sizeof size);
  std::memcpy(&bytes[sizeof size], &run.front().key, sizeof(Key));
  std::size_t end = run_head_bytes;
  for (Key least = run.front().key; !run.empty();) {
    const Run group = run.first(std::min(run.size(), group_entries));
    run = run.subspan(group.size());
    std::array<Key, group_entries> gaps{};
    Key all_gaps = 0;
    std::uint32_t all_counts = 0;
    for (std::size_t at = 0; at < group.size(); ++at) {
      all_gaps |= gaps[at] = group[at].key - std::exchange(least, group[at].key + 1);
      all_counts |= group[at].count - 1;
    }
    const unsigned gap_bits = width_of(all_gaps);
    const unsigned count_bits = width_of(all_counts);
    const unsigned low_gap_bits = std::min(gap_bits, half_key_bits);
    BitWriter writer{&bytes[end], 0};
    writer.put(gap_bits | count_bits << 8U, group_head_bytes * 8);
    for (std::size_t at = 0; at < group.size(); ++at) {
      writer.put(gaps[at] & low_bits(half_key_bits), low_gap_bits);
      writer.put(gaps[at] >> half_key_bits, gap_bits - low_gap_bits);
      if (count_bits > 0) writer.put(group[at].count - 1, count_bits);
    }
    end += group_bytes(group.size(), gap_bits, count_bits);
  }
  return bytes.substr(0, end);
}

std::uint32_t entries_in(std::string_view bytes) {
  return static_cast<std::uint32_t>(bits_from(bytes.data(), 0));
}

std::optional<Entries> decode_run(std::string_view bytes) {
  if (bytes.size() < run_head_bytes) return std::nullopt;
  const std::size_t size = entries_in(bytes);
  if (size == 0 || size / group_entries * group_head_bytes > bytes.size()) return std::nullopt;
  const std::string padded = std::string{bytes}.append(sizeof(std::uint64_t), '\0');
  Entries entries(size);
  __uint128_t least = bits_from(&padded[sizeof(std::uint32_t)], 0);
  bool wraps = false;
  std::size_t end = run_head_bytes;
  for (std::span<Entry> rest{entries}; !rest.empty();) {
    const std::span<Entry> group = rest.first(std::min(rest.size(), group_entries));
    rest = rest.subspan(group.size());
    const unsigned gap_bits = static_cast<unsigned char>(padded[end]);
    const unsigned count_bits = static_cast<unsigned char>(padded[end + 1]);
    std::size_t bit = (end + group_head_bytes) * 8;
    end += group_bytes(group.size(), gap_bits, count_bits);
    if (gap_bits > 64 || count_bits > 32 || end > bytes.size()) return std::nullopt;
    const auto take = [&](unsigned width) {
      return bits_from(padded.data(), std::exchange(bit, bit + width)) & low_bits(width);
    };
    const unsigned low_gap_bits = std::min(gap_bits, half_key_bits);
    for (Entry& entry : group) {
      least += take(low_gap_bits);
      least += take(gap_bits - low_gap_bits) << half_key_bits;
      entry = {static_cast<Key>(least++), static_cast<std::uint32_t>(take(count_bits) + 1)};
      wraps |= entry.count == 0;
    }
  }
  if (wraps || least - 1 > UINT64_MAX || end != bytes.size()) return std::nullopt;
  return entries;
}

std::optional<Key> key_of(PageId id) {
  if (id > page_at(UINT64_MAX)) return std::nullopt;
  return Key{id.layer} << 33U | Key{id.page} << 1U;
}

std::optional<Range> range_of(PageId id) {
  const Key middle = key_of(id).value_or(0);
  if (middle == 0) return std::nullopt;
  const Key half = Key{1} << std::countr_zero(middle);
  return Range{middle - half, middle + (half - 1)};
}

const PageFormat& run_pages() {
  static constexpr RunPages format;
  return format;
}

}  // namespace bloomery::filter::table
