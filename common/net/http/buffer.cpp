#include "common/net/http/buffer.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/net/http/message.hpp"

namespace bloomery::http {

bool Budget::try_raise(std::size_t held, std::size_t wanted) {
  // Enough for a thousand keys, and less than what a pipeline's buffer grows to.
  constexpr std::size_t small_bytes = 120 * limits::kib;
  const std::size_t ordinary = wanted > small_bytes ? limit_ : with_reserve();
  const std::size_t limit = wanted > Buffer::large_bytes ? largest_share() : ordinary;
  const std::size_t more = wanted - held;
  if (used_.fetch_add(more, std::memory_order_relaxed) + more <= limit) return true;
  give_back(more);
  return false;
}

Result<void> MemoryReservation::take(std::size_t bytes, std::size_t input_bytes) {
  if (bytes == 0) return {};
  // A buffer may be this much longer than its input.
  if (bytes + input_bytes + Buffer::large_bytes > budget_.largest_share()) {
    return fail(ErrorCode::too_large,
                "the request needs {} bytes of memory, and --max-memory leaves one {}; send smaller batches",
                bytes + input_bytes + Buffer::large_bytes, budget_.largest_share());
  }
  if (!budget_.try_raise(0, bytes)) {
    return fail(ErrorCode::overloaded, "other requests fill the server's memory; try again shortly");
  }
  bytes_ += bytes;
  return {};
}

void MemoryReservation::release() {
  if (bytes_ != 0) budget_.give_back(std::exchange(bytes_, 0));
}

Buffer::Buffer(Budget& budget) : budget_(budget) { reallocate(own_bytes, 0); }

bool Buffer::try_grow(std::size_t capacity, std::size_t kept) {
  INVARIANT(capacity > capacity_);
  if (!budget_.try_raise(capacity_ - own_bytes, capacity - own_bytes)) return false;
  reallocate(capacity, kept);
  return true;
}

void Buffer::shrink(std::size_t kept) {
  if (capacity_ == own_bytes) return;
  budget_.give_back(capacity_ - own_bytes);
  reallocate(own_bytes, kept);
}

void Buffer::reallocate(std::size_t capacity, std::size_t kept) {
  INVARIANT(kept <= capacity);
  auto bytes = std::make_unique_for_overwrite<char[]>(capacity + body_padding);  // NOLINT(*-avoid-c-arrays)
  std::copy_n(bytes_.get(), kept, bytes.get());
  bytes_ = std::move(bytes);
  capacity_ = capacity;
}

}  // namespace bloomery::http
