#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "common/filter/core/layers.hpp"

namespace bloomery::filter {

// The bytes of one layer or of a part of a table, at first zero, and a mark for each page that has changed.
// They start on a cache line. A single page takes no more than the allocator rounds it up to. From 2 MiB up
// they lie in huge pages, which cost neither time nor memory until they are written.
class PagedMemory {
 public:
  static constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

  // So many fill one huge page, with their marks.
  static constexpr std::size_t huge_page_data_bytes = huge_page_bytes - huge_page_bytes / page_bytes;

  // Has zero bytes to give that are not the process's own memory.
  class Lender {
   public:
    // They start a page of the system's. Null if it has none of this size.
    [[nodiscard]] virtual std::byte* lend(std::size_t bytes) = 0;
    virtual void take_back(std::byte* start) = 0;
    virtual void will_touch(std::byte* start, std::size_t places) = 0;

   protected:
    ~Lender() = default;
  };

  // While it lives, this thread asks the lender first, if there is one. That must outlive what it lends.
  class Borrowing {
   public:
    explicit Borrowing(Lender* lender);
    Borrowing(const Borrowing&) = delete;
    Borrowing& operator=(const Borrowing&) = delete;
    ~Borrowing();

   private:
    Lender* outer_;
  };

  // Figures that a kind derives from the bytes, and keeps beside them. They are zero at first, and not
  // stored.
  using Summary = std::array<std::uint64_t, 3>;

  // Throws std::bad_alloc.
  explicit PagedMemory(std::size_t bytes, bool with_summary = false);

  [[nodiscard]] std::byte* data() const {
    const Allocation* large = allocation_of(handle_.get());
    return large != nullptr ? large->data : handle_.get();
  }
  [[nodiscard]] std::uint64_t size() const {
    return only_page_bytes_ > 0 ? only_page_bytes_ : allocation_of(handle_.get())->bytes;
  }
  [[nodiscard]] bool is_borrowed() const;
  [[nodiscard]] std::uint64_t digest() const;

  // Only if it was made with one.
  [[nodiscard]] Summary& summary() const {
    const Allocation* large = allocation_of(handle_.get());
    return large != nullptr ? large->summary : *reinterpret_cast<Summary*>(handle_.get() + only_page_bytes_);
  }

  // Empty if there is no such page.
  [[nodiscard]] std::span<std::byte> page(std::uint32_t index) const;

  // One byte for each page. Whoever turns one from 0 to 1 reports it.
  [[nodiscard]] std::byte* marks() const { return only_page_bytes_ > 0 ? &only_mark_ : data() + size(); }
  void note_marked(std::uint64_t pages) { changed_pages_ += static_cast<std::uint32_t>(pages); }

  [[nodiscard]] std::uint64_t changed_bytes() const;  // at most
  void take_changed_pages(std::uint32_t layer, std::vector<PageId>& pages);

  // Tells a lender that so many places, each a page of a filter at most, are about to be read or written.
  void will_touch(std::size_t places) const;

  // Of its bytes and its marks.
  void clear();

  // As those of PageStore.
  [[nodiscard]] bool needs_faults(std::size_t keys) const;
  void fault_in() const;

 private:
  struct Allocation {
    std::byte* data = nullptr;
    std::size_t bytes = 0;  // without the marks
    void* heap = nullptr;   // what to free; null for a mapping
    Lender* lender = nullptr;
    mutable std::size_t faulted_huge_pages = 0;
    mutable Summary summary{};
  };
  struct Release {
    void operator()(std::byte* handle) const;
  };

  static const Allocation* allocation_of(const std::byte* handle) {
    if ((reinterpret_cast<std::uintptr_t>(handle) & 1U) == 0) return nullptr;
    return reinterpret_cast<const Allocation*>(handle - 1);
  }

  [[nodiscard]] std::uint64_t digest_by_pages() const;

  // The data of a single page. Else the second byte of an Allocation.
  std::unique_ptr<std::byte, Release> handle_;
  std::uint32_t changed_pages_ = 0;

  // The marks of several pages follow them. One byte after a single page could cost it a larger size class.
  std::uint16_t only_page_bytes_ = 0;
  mutable std::byte only_mark_{};
};

}  // namespace bloomery::filter
