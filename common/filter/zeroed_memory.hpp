#pragma once

#include <cstddef>
#include <memory>

namespace bloomery::filter {

// Zero bytes that start on a cache line. From 2 MiB up they lie in huge pages, which cost neither time nor
// memory until they are written.
class ZeroedMemory {
 public:
  // Throws std::bad_alloc.
  explicit ZeroedMemory(std::size_t bytes);

  [[nodiscard]] std::byte* data() const { return data_; }

 private:
  struct Release {
    std::size_t mapped_bytes;  // 0 for heap memory
    void operator()(void* allocation) const;
  };

  std::unique_ptr<void, Release> allocation_{nullptr, Release{0}};
  std::byte* data_ = nullptr;
};

}  // namespace bloomery::filter
