#include "common/net/frame_buffers.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/base/limits.hpp"
#include "common/wire/codec.hpp"

namespace bloomery {
namespace {

using Length = std::uint32_t;

constexpr std::size_t first_capacity = 16 * limits::kib;
constexpr std::size_t busy_capacity = 256 * limits::kib;
constexpr std::size_t kept_capacity = 512 * limits::kib;

// Below this, copying a frame costs less than giving the kernel one more piece.
constexpr std::size_t copied_frame_bytes = 2 * limits::kib;
constexpr std::size_t chunk_bytes = 64 * limits::kib;

}  // namespace

std::size_t FrameParser::wanted_capacity() const {
  if (capacity_ == 0) return first_capacity;
  const std::size_t held = end_ - begin_;
  if (held == capacity_) return std::min(2 * capacity_, std::max(awaited_, kept_capacity));
  if (end_ == capacity_ && capacity_ < busy_capacity) return 2 * capacity_;
  if (capacity_ > kept_capacity && std::max(held, awaited_) < busy_capacity) return busy_capacity;
  return capacity_;
}

std::span<char> FrameParser::space() {
  const std::size_t held = end_ - begin_;
  if (const std::size_t wanted = wanted_capacity(); wanted != capacity_) {
    auto resized = std::make_unique_for_overwrite<char[]>(wanted);  // NOLINT(*-avoid-c-arrays)
    std::copy_n(buffer_.get() + begin_, held, resized.get());
    buffer_ = std::move(resized);
    capacity_ = wanted;
  } else if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, held);
  }
  begin_ = 0;
  end_ = held;
  INVARIANT(end_ < capacity_);
  return {buffer_.get() + end_, capacity_ - end_};
}

void FrameParser::received(std::size_t bytes) {
  INVARIANT(bytes <= capacity_ - end_);
  end_ += bytes;
}

Result<std::optional<std::string_view>> FrameParser::next(std::size_t max_bytes) {
  const std::string_view held{buffer_.get() + begin_, end_ - begin_};
  Length length = 0;
  if (held.size() < sizeof length) return std::nullopt;
  std::memcpy(&length, held.data(), sizeof length);
  if (length > max_bytes) {
    return fail(ErrorCode::too_large, "a frame of {} bytes is over the limit of {}", length, max_bytes);
  }
  awaited_ = sizeof length + length;
  if (held.size() < awaited_) return std::nullopt;
  begin_ += std::exchange(awaited_, 0);
  return held.substr(sizeof length, length);
}

void FrameQueue::push(std::string frame) {
  INVARIANT(frame.size() <= limits::frame_bytes);
  bytes_ += sizeof(Length) + frame.size();
  const bool is_copied = frame.size() <= copied_frame_bytes;
  if (chunks_.empty() || chunks_.back().size() >= chunk_bytes) chunks_.emplace_back();
  chunks_.back() += codec::raw(static_cast<Length>(frame.size()));
  if (is_copied) {
    chunks_.back() += frame;
  } else {
    chunks_.push_back(std::move(frame));
    chunks_.emplace_back();  // so that nothing is appended to the frame, which would copy it
  }
}

std::size_t FrameQueue::gather(std::span<iovec> pieces) {
  const std::size_t count = std::min(pieces.size(), chunks_.size());
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t skipped = i == 0 ? front_sent_ : 0;
    pieces[i] = {.iov_base = chunks_[i].data() + skipped, .iov_len = chunks_[i].size() - skipped};
  }
  return count;
}

void FrameQueue::sent(std::size_t bytes) {
  INVARIANT(bytes <= bytes_);
  bytes_ -= bytes;
  front_sent_ += bytes;
  while (!chunks_.empty() && front_sent_ >= chunks_.front().size()) {
    front_sent_ -= chunks_.front().size();
    chunks_.pop_front();
  }
}

}  // namespace bloomery
