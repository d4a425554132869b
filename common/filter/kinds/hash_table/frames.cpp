#include "common/filter/kinds/hash_table/frames.hpp"

namespace bloomery::filter::table {

void Frames::resize(std::size_t size, std::size_t kept) {
  const auto drop_last = [this] {
    const std::size_t frames = chunks_.back().size() / Frame::bytes;
    size_ -= frames;
    borrowed_frames_ -= chunks_.back().is_borrowed() ? frames : 0;
    chunks_.pop_back();
    starts_.pop_back();
  };
  while (!chunks_.empty() && (chunks_.size() - 1) * chunk_frames >= size) drop_last();
  chunks_.reserve((size + chunk_frames - 1) / chunk_frames);
  starts_.reserve(chunks_.capacity());
  while (size_ != size) {
    const bool replaces = size_ > size || size_ % chunk_frames != 0;
    const std::size_t first = (chunks_.size() - (replaces ? 1 : 0)) * chunk_frames;
    const std::size_t frames = std::min<std::size_t>(size - first, chunk_frames);
    PagedMemory chunk{frames == chunk_frames ? PagedMemory::huge_page_data_bytes : frames * Frame::bytes};
    if (replaces) {
      for (std::size_t index = first; index < kept; ++index) {
        chunk.will_touch(1);
        std::memcpy(chunk.data() + (index - first) * Frame::bytes, &at(number_at(index)), Frame::bytes);
      }
      drop_last();
    }
    const bool borrowed = chunks_.emplace_back(std::move(chunk)).is_borrowed();
    starts_.push_back(reinterpret_cast<Frame*>(chunks_.back().data()));
    size_ += frames;
    borrowed_frames_ += borrowed ? frames : 0;
  }
}

}  // namespace bloomery::filter::table
