#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/filter/core/page_format.hpp"
#include "common/filter/kinds/hash_table/directory.hpp"

// A table's pages in checkpoints and in pieces. Stored filters depend on all of it: see docs/filter.md.
namespace bloomery::filter::table {

// It must have an entry.
[[nodiscard]] std::string encode_run(Run run);

// Empty unless the bytes are a run.
[[nodiscard]] std::optional<Entries> decode_run(std::string_view bytes);

// What bytes that are a run begin with.
[[nodiscard]] std::uint32_t entries_in(std::string_view bytes);

// A key without its lowest bit names a page. In a piece that is the page's first key; in a checkpoint the
// middle of its range, which tells the range's size too.
[[nodiscard]] constexpr PageId page_at(Key key) {
  return {static_cast<std::uint32_t>(key >> 33U), static_cast<std::uint32_t>(key >> 1U)};
}
[[nodiscard]] std::optional<Key> key_of(PageId id);
[[nodiscard]] std::optional<Range> range_of(PageId id);

// A piece's page ends after this many entries, or one more where the next would have its name. It is then
// within `page_bytes`.
constexpr std::size_t piece_page_entries = 2560;

[[nodiscard]] const PageFormat& run_pages();

}  // namespace bloomery::filter::table
