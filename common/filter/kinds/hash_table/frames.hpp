#pragma once

#include <vector>

#include "common/filter/core/paged_memory.hpp"
#include "common/filter/kinds/hash_table/leaf.hpp"

namespace bloomery::filter::table {

// An array of frames that grows and shrinks at its end. It lies in chunks of a huge page, so that no more
// than the last one is ever copied.
class Frames {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::uint64_t borrowed_bytes() const { return borrowed_frames_ * Frame::bytes; }

  // Keeps the first `kept` as they are. Throws std::bad_alloc, and has then lost none of those.
  void resize(std::size_t size, std::size_t kept);

  // For a prefetch. Whoever reads or writes uses at(), which tells a lender.
  [[nodiscard]] Frame* address(std::uint32_t number) const {
    return reinterpret_cast<Frame*>(chunks_[number / chunk_frames].data()) + number % chunk_frames;
  }
  [[nodiscard]] Frame& at(std::uint32_t number) const {
    if (borrowed_frames_ > 0) [[unlikely]]
      chunks_[number / chunk_frames].will_touch(1);
    return *address(number);
  }

 private:
  static constexpr std::uint32_t chunk_frames = PagedMemory::huge_page_data_bytes / Frame::bytes;

  std::vector<PagedMemory> chunks_;
  std::size_t size_ = 0;
  std::size_t borrowed_frames_ = 0;
};

}  // namespace bloomery::filter::table
