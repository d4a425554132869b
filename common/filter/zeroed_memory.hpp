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

  // Throws std::bad_alloc.
  explicit ZeroedMemory(std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return handle_.get() - tag_of(handle_.get()); }

  // Pays now for the first write to this huge page, which must lie within the bytes.
  void fault_in(std::size_t huge_page) const;

 private:
  struct Release {
    void operator()(std::byte* handle) const;
  };

  static std::uintptr_t tag_of(const std::byte* handle) {
    return reinterpret_cast<std::uintptr_t>(handle) & 1U;
  }

  // The data, if that is a whole allocation. Else its second byte, and what to release is noted before it.
  std::unique_ptr<std::byte, Release> handle_;
};

}  // namespace bloomery::filter
