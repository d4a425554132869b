#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/filter/core/piece.hpp"

namespace bloomery::filter {

// What can be told of a kind's pages without a partition. `layers` are valid; ids and bytes may be anything.
class PageFormat {
 public:
  // Whether a checkpoint of a partition with these layers may name the page.
  [[nodiscard]] virtual bool may_store(std::span<const LayerState> layers, PageId id) const = 0;

  // From PageStore::stored_page() to what restore_page() takes: `stored` itself, or a view of `buffer`. Empty
  // if it cannot be that page.
  [[nodiscard]] virtual std::optional<std::string_view> unpack(std::span<const LayerState> layers, PageId id,
                                                               std::string_view stored,
                                                               std::string& buffer) const = 0;

  // Whether a piece with these layers may have the page.
  [[nodiscard]] virtual bool fits_piece(std::span<const LayerState> layers, PageId id,
                                        std::string_view bytes) const = 0;

  // With Capability::split: a valid piece as it is for another span of its origin, which overlaps its own. A
  // narrower one gets the pages or entries that it touches, which may be none. Counts are scaled to the span.
  [[nodiscard]] virtual Piece reframe(const Piece& piece, Span span) const;

  // Of kinds that both split and remove keys, whose pieces can be cut anywhere. The last hash that the last
  // entry of a piece with a page stands for, within its span; and the piece with only the entries of `range`.
  [[nodiscard]] virtual KeyHash last_hash(const Piece& piece) const;
  [[nodiscard]] virtual Piece within(const Piece& piece, HashRange range) const;

 protected:
  ~PageFormat() = default;
};

// Each page is `page_size()` bytes of a layer.
[[nodiscard]] const PageFormat& fixed_pages();

// Such a page as it is stored. Most of millions of filters are far below their capacity, so a page that is
// nearly all zeros is stored as its other bytes: for each, in order, a 16-bit offset and the byte. That is
// shorter than the page, which tells the two forms apart.
[[nodiscard]] std::string pack_page(std::span<const std::byte> bits);

// Gives `stored` itself, or a view of `buffer`. Empty unless it is a page of `size` bytes, in either form.
[[nodiscard]] std::optional<std::string_view> unpack_page(std::string_view stored, std::size_t size,
                                                          std::string& buffer);

}  // namespace bloomery::filter
