#include "common/filter/core/paged_memory.hpp"

#include <sys/mman.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "common/filter/core/expect.hpp"

namespace bloomery::filter {
namespace {

thread_local PagedMemory::Lender* current_lender = nullptr;

constexpr std::size_t with_marks(std::size_t bytes) {
  return bytes + (bytes > page_bytes ? (bytes + page_bytes - 1) / page_bytes : 0);
}

// With no margin for alignment, and the same advice for all of it, the kernel joins it to its neighbours.
// They then count once against vm.max_map_count, and share the huge pages at their ends.
std::byte* map_huge(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};
  madvise(start, bytes, MADV_HUGEPAGE);  // a kernel without huge pages refuses it, which does no harm
  return static_cast<std::byte*>(start);
}

// Linux aligns such a mapping by itself only from 6.7 on.
std::byte* map_one_huge_page() {
  constexpr std::size_t bytes = PagedMemory::huge_page_bytes;
  std::byte* const start = map_huge(2 * bytes);
  const std::size_t before = bytes - reinterpret_cast<std::uintptr_t>(start) % bytes;
  munmap(start, before);
  if (before < bytes) munmap(start + before + bytes, bytes - before);
  return start + before;
}

}  // namespace

PagedMemory::Borrowing::Borrowing(Lender* lender) : outer_(std::exchange(current_lender, lender)) {}

PagedMemory::Borrowing::~Borrowing() { current_lender = outer_; }

PagedMemory::PagedMemory(std::size_t bytes, bool with_summary) {
  if (bytes <= page_bytes) {
    const std::size_t whole = bytes + (with_summary ? sizeof(Summary) : 0);
    void* start = nullptr;
    if (posix_memalign(&start, block_bytes, whole) != 0) {
      throw std::bad_alloc{};
    }
    handle_.reset(static_cast<std::byte*>(std::memset(start, 0, whole)));
    only_page_bytes_ = static_cast<std::uint16_t>(bytes);
    return;
  }
  auto large = std::make_unique<Allocation>();
  large->bytes = std::exchange(bytes, with_marks(bytes));
  large->data = current_lender != nullptr ? current_lender->lend(bytes) : nullptr;
  if (large->data != nullptr) {
    large->lender = current_lender;
  } else if (bytes >= huge_page_bytes) {
    large->data = bytes == huge_page_bytes ? map_one_huge_page() : map_huge(bytes);
  } else {
    // Unlike aligned_alloc and memset, calloc leaves fresh pages untouched.
    std::size_t space = bytes + block_bytes;
    void* start = large->heap = std::calloc(space, 1);
    if (start == nullptr) throw std::bad_alloc{};
    large->data = static_cast<std::byte*>(std::align(block_bytes, bytes, start, space));
  }
  handle_.reset(reinterpret_cast<std::byte*>(large.release()) + 1);
}

bool PagedMemory::is_borrowed() const {
  const Allocation* large = allocation_of(handle_.get());
  return large != nullptr && large->lender != nullptr;
}

std::uint64_t PagedMemory::digest() const {
  return is_borrowed() ? digest_by_pages() : XXH3_64bits(data(), size());
}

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

void PagedMemory::will_touch(std::size_t places) const {
  if (is_borrowed()) allocation_of(handle_.get())->lender->will_touch(data(), places);
}

void PagedMemory::clear() {
  changed_pages_ = 0;
  only_mark_ = {};
  const std::size_t bytes = with_marks(size());
  if (const Allocation* large = allocation_of(handle_.get())) large->faulted_huge_pages = 0;
  // The system gives fresh pages for the ones that it has taken back.
  if (bytes >= huge_page_bytes && !is_borrowed() && madvise(data(), bytes, MADV_DONTNEED) == 0) return;
  for (std::size_t at = 0; at < bytes; at += page_bytes) {
    will_touch(1);
    std::memset(data() + at, 0, std::min(page_bytes, bytes - at));
  }
}

bool PagedMemory::needs_faults(std::size_t keys) const {
  const Allocation* large = allocation_of(handle_.get());
  const std::size_t huge_pages =
      large != nullptr ? std::min<std::size_t>(large->bytes / huge_page_bytes, UINT16_MAX) : 0;
  return huge_pages > 0 && huge_pages <= keys && large->faulted_huge_pages < huge_pages;
}

void PagedMemory::fault_in() const {
  expect(needs_faults(UINT16_MAX), "a huge page that is not faulted in");
  const std::size_t huge_page = allocation_of(handle_.get())->faulted_huge_pages++;
  if (!is_borrowed()) madvise(data() + huge_page * huge_page_bytes, huge_page_bytes, MADV_POPULATE_WRITE);
}

void PagedMemory::Release::operator()(std::byte* handle) const {
  const std::unique_ptr<const Allocation> large{allocation_of(handle)};
  if (!large) {
    std::free(handle);
  } else if (large->lender != nullptr) {
    large->lender->take_back(large->data);
  } else if (large->heap != nullptr) {
    std::free(large->heap);
  } else {
    munmap(large->data, with_marks(large->bytes));
  }
}

}  // namespace bloomery::filter
