#include "common/filter/core/paged_memory.hpp"

#include <xxhash.h>

#include <algorithm>

namespace bloomery::filter {

PagedMemory::PagedMemory(std::uint64_t bytes)
    : ZeroedMemory{bytes + (bytes > page_bytes ? (bytes + page_bytes - 1) / page_bytes : 0)},
      only_page_bytes_{static_cast<std::uint16_t>(bytes > page_bytes ? 0 : bytes)} {}

std::span<std::byte> PagedMemory::page(std::uint32_t index) const {
  const std::uint64_t start = index * page_bytes;
  if (start >= size()) return {};
  will_touch(1);
  return {data() + start, std::min<std::size_t>(page_bytes, size() - start)};
}

std::uint64_t PagedMemory::changed_bytes() const {
  return std::min<std::uint64_t>(changed_pages_ * page_bytes, size());
}

void PagedMemory::take_changed_pages(std::uint32_t layer, std::vector<PageId>& pages) {
  std::byte* const mark = marks();
  for (std::uint32_t page = 0; changed_pages_ > 0; ++page) {
    if (mark[page] == std::byte{0}) continue;
    pages.push_back({layer, page});
    mark[page] = std::byte{0};
    --changed_pages_;
  }
}

void PagedMemory::clear() {
  ZeroedMemory::clear(only_page_bytes_ > 0 ? only_page_bytes_ : large_size());
  changed_pages_ = 0;
  only_mark_ = {};
}

std::uint64_t PagedMemory::digest() const {
  return is_borrowed() ? digest_by_pages() : XXH3_64bits(data(), size());
}

}  // namespace bloomery::filter
