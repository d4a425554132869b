#include "common/filter/zeroed_memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <new>

#include "common/filter/geometry.hpp"

namespace bloomery::filter {
namespace {

struct Allocation {
  void* start = nullptr;
  std::size_t mapped_bytes = 0;  // 0 for heap memory
};

void* map(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

}  // namespace

ZeroedMemory::ZeroedMemory(std::size_t bytes) {
  if (bytes <= page_bytes) {
    void* start = nullptr;
    if (posix_memalign(&start, block_bytes, bytes) != 0) {
      throw std::bad_alloc{};
    }
    handle_.reset(static_cast<std::byte*>(std::memset(start, 0, bytes)));
    return;
  }
  const bool huge = bytes >= huge_page_bytes;
  const std::size_t alignment = huge ? huge_page_bytes : block_bytes;
  std::size_t space = bytes + alignment;
  const std::size_t total = sizeof(Allocation) + space;
  // Unlike aligned_alloc and memset, calloc leaves fresh pages untouched.
  const Allocation allocation{huge ? map(total) : std::calloc(total, 1), huge ? total : 0};
  if (allocation.start == nullptr) {
    throw std::bad_alloc{};
  }
  void* after_note = static_cast<std::byte*>(allocation.start) + sizeof allocation;
  auto* const data = static_cast<std::byte*>(std::align(alignment, bytes, after_note, space));
  std::memcpy(data - sizeof allocation, &allocation, sizeof allocation);
  handle_.reset(data + 1);
  if (huge) {
    // Only advice: a kernel without huge pages refuses it. It ends with the data, so the tail takes small
    // pages.
    madvise(data, bytes, MADV_HUGEPAGE);
  }
}

void ZeroedMemory::fault_in(std::size_t huge_page) const {
  madvise(data() + huge_page * huge_page_bytes, huge_page_bytes, MADV_POPULATE_WRITE);
}

void ZeroedMemory::Release::operator()(std::byte* handle) const {
  Allocation allocation{handle};
  if (tag_of(handle) != 0) {
    std::memcpy(&allocation, handle - 1 - sizeof allocation, sizeof allocation);
  }
  if (allocation.mapped_bytes == 0) {
    std::free(allocation.start);
  } else {
    munmap(allocation.start, allocation.mapped_bytes);
  }
}

}  // namespace bloomery::filter
