#include "common/filter/zeroed_memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "common/filter/geometry.hpp"

namespace bloomery::filter {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

void* map(std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : start;
}

}  // namespace

ZeroedMemory::ZeroedMemory(std::size_t bytes) {
  const bool huge = bytes >= huge_page_bytes;
  const std::size_t alignment = huge ? huge_page_bytes : block_bytes;
  std::size_t space = bytes + alignment;
  // Unlike aligned_alloc and memset, calloc leaves fresh pages untouched.
  void* start = huge ? map(space) : std::calloc(space, 1);
  if (start == nullptr) {
    throw std::bad_alloc{};
  }
  allocation_ = {start, Release{huge ? space : 0}};
  data_ = static_cast<std::byte*>(std::align(alignment, bytes, start, space));
  if (huge) {
    // Only advice: a kernel without huge pages refuses it. It ends with the data, so the tail takes small
    // pages.
    madvise(data_, bytes, MADV_HUGEPAGE);
  }
}

void ZeroedMemory::Release::operator()(void* allocation) const {
  if (mapped_bytes == 0) {
    std::free(allocation);
  } else {
    munmap(allocation, mapped_bytes);
  }
}

}  // namespace bloomery::filter
