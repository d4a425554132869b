#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace bloomery::filter {

// Zero bytes that start on a cache line. Up to a page of a filter, they take no more than the allocator
// rounds them up to. From 2 MiB up they lie in huge pages, which cost neither time nor memory until they are
// written.
class ZeroedMemory {
 public:
  static constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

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

  // Throws std::bad_alloc.
  explicit ZeroedMemory(std::size_t bytes);

  [[nodiscard]] std::byte* data() const {
    const Allocation* large = allocation_of(handle_.get());
    return large != nullptr ? large->data : handle_.get();
  }
  [[nodiscard]] bool is_borrowed() const;

  // Only for one that was made with more than a page of a filter.
  [[nodiscard]] std::size_t large_size() const { return allocation_of(handle_.get())->bytes; }

  // Tells a lender that so many places, each a page of a filter at most, are about to be read or written.
  void will_touch(std::size_t places) const;

  // Zeroes it again. `bytes` is the size that it was made with.
  void clear(std::size_t bytes) const;

  // As those of PageStore.
  [[nodiscard]] bool needs_faults(std::size_t keys) const;
  void fault_in() const;

 private:
  struct Allocation {
    std::byte* data = nullptr;
    std::size_t bytes = 0;
    void* heap = nullptr;  // what to free; null for a mapping
    Lender* lender = nullptr;
    mutable std::size_t faulted_huge_pages = 0;
  };
  struct Release {
    void operator()(std::byte* handle) const;
  };

  static const Allocation* allocation_of(const std::byte* handle) {
    if ((reinterpret_cast<std::uintptr_t>(handle) & 1U) == 0) return nullptr;
    return reinterpret_cast<const Allocation*>(handle - 1);
  }

  // The data, up to a page of a filter. Else the second byte of an Allocation.
  std::unique_ptr<std::byte, Release> handle_;
};

}  // namespace bloomery::filter
