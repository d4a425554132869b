#pragma once

#include <cstring>
#include <new>

#include "common/filter/core/paged_memory.hpp"

namespace bloomery::test {

// Stands in for scratch files.
struct HeapLender final : filter::PagedMemory::Lender {
  std::byte* lend(std::size_t bytes) override {
    return static_cast<std::byte*>(std::memset(operator new(bytes, alignment), 0, bytes));
  }
  void take_back(std::byte* start) override { operator delete(start, alignment); }
  void will_touch(std::byte* /*start*/, std::size_t /*places*/) override {}

  static constexpr std::align_val_t alignment{4096};
};

}  // namespace bloomery::test
