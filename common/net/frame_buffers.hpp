#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/base/error.hpp"

// On the wire a frame is its length, in four little-endian bytes, and then that many bytes.
namespace bloomery {

// Cuts a stream of bytes into frames. Its memory follows the bytes that came, never a length that they claim.
class FrameParser {
 public:
  // Where the next bytes go; never empty. Call it when next() has no more: it ends the life of those frames.
  std::span<char> space();
  void received(std::size_t bytes);

  // Empty until a frame is whole. After an error the stream is of no more use.
  Result<std::optional<std::string_view>> next(std::size_t max_bytes);

  [[nodiscard]] std::size_t capacity() const { return capacity_; }

 private:
  [[nodiscard]] std::size_t wanted_capacity() const;

  std::unique_ptr<char[]> buffer_;  // NOLINT(*-avoid-c-arrays): a vector would zero it
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t awaited_ = 0;  // the size on the wire of the frame at begin_, once known
};

// Frames on their way out. Small ones are copied side by side; a large one is sent from where it lies.
class FrameQueue {
 public:
  void push(std::string frame);

  // Fills `pieces` with the bytes that go next, and returns how many it used.
  std::size_t gather(std::span<iovec> pieces);
  void sent(std::size_t bytes);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::deque<std::string> chunks_;
  std::size_t front_sent_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace bloomery
