#include "common/net/http/buffer.hpp"

#include <algorithm>

#include "common/base/invariant.hpp"
#include "common/net/http/message.hpp"

namespace bloomery::http {

bool Budget::try_raise(std::size_t held, std::size_t wanted) {
  const std::size_t limit = wanted > Buffer::large_bytes ? limit_ - limit_ / 4 : limit_;
  const std::size_t more = wanted - held;
  if (used_.fetch_add(more, std::memory_order_relaxed) + more <= limit) return true;
  give_back(more);
  return false;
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
