#pragma once

#include <span>
#include <vector>

#include "common/filter/core/layers.hpp"
#include "common/filter/core/zeroed_memory.hpp"

namespace bloomery::filter {

// The bytes of one layer, at first zero, and a mark for each page that has changed.
class PagedMemory : private ZeroedMemory {
 public:
  // Throws std::bad_alloc.
  explicit PagedMemory(std::uint64_t bytes);

  using ZeroedMemory::data, ZeroedMemory::is_borrowed, ZeroedMemory::will_touch, ZeroedMemory::needs_faults,
      ZeroedMemory::fault_in;

  [[nodiscard]] std::uint64_t size() const {
    return only_page_bytes_ > 0 ? only_page_bytes_
                                : large_size() - (large_size() + page_bytes) / (page_bytes + 1);
  }

  // Empty if there is no such page.
  [[nodiscard]] std::span<std::byte> page(std::uint32_t index) const;

  // One byte for each page. Whoever turns one from 0 to 1 reports it.
  [[nodiscard]] std::byte* marks() const { return only_page_bytes_ > 0 ? &only_mark_ : data() + size(); }
  void note_marked(std::uint64_t pages) { changed_pages_ += static_cast<std::uint32_t>(pages); }

  [[nodiscard]] std::uint64_t changed_bytes() const;  // at most
  void take_changed_pages(std::uint32_t layer, std::vector<PageId>& pages);

  // Of its bytes and its marks.
  void clear();

  [[nodiscard]] std::uint64_t digest() const;

 private:
  [[nodiscard]] std::uint64_t digest_by_pages() const;

  std::uint32_t changed_pages_ = 0;

  // The marks of several pages follow them. One byte after a single page could cost it a larger size class.
  std::uint16_t only_page_bytes_;
  mutable std::byte only_mark_{};
};

}  // namespace bloomery::filter
