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

  // A frame's number has its chunk in the high bits.
  [[nodiscard]] static std::uint32_t number_at(std::size_t index) {
    return static_cast<std::uint32_t>(index / chunk_frames * chunk_numbers + index % chunk_frames);
  }

  // For a prefetch. Whoever reads or writes must first tell a lender, as the next two do.
  [[nodiscard]] Frame* address(std::uint32_t number) const {
    return starts_[number / chunk_numbers] + number % chunk_numbers;
  }
  [[nodiscard]] Frame& at(std::uint32_t number) const {
    will_touch(number);
    return *address(number);
  }
  void will_touch(std::uint32_t number) const {
    if (borrowed_frames_ > 0) [[unlikely]]
      chunks_[number / chunk_numbers].will_touch(1);
  }

 private:
  static constexpr std::uint32_t chunk_frames = PagedMemory::huge_page_data_bytes / Frame::bytes;
  static constexpr std::uint32_t chunk_numbers = std::bit_ceil(chunk_frames);

  std::vector<PagedMemory> chunks_;
  std::vector<Frame*> starts_;  // of each
  std::size_t size_ = 0;
  std::size_t borrowed_frames_ = 0;
};

}  // namespace bloomery::filter::table
