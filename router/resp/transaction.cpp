#include "router/resp/transaction.hpp"

#include <algorithm>
#include <bit>

namespace bloomery::resp {

void Transaction::begin() {
  discard();
  open_ = true;
}

Result<void> Transaction::queue(std::string_view command) {
  if (spoiled_) return {};
  const std::size_t wanted = bytes_ + command.size();
  if (wanted > limits::request_bytes) {
    return fail(ErrorCode::too_large, "a transaction may have {} bytes at most", limits::request_bytes);
  }
  if (!queue_) queue_ = std::make_unique<http::Buffer>(budget_);
  if (wanted > queue_->capacity() && !queue_->try_grow(std::bit_ceil(wanted), bytes_)) {
    return fail(ErrorCode::overloaded, "the server has no room for this transaction; try again shortly");
  }
  std::ranges::copy(command, queue_->data() + bytes_);
  bytes_ = wanted;
  ++commands_;
  return {};
}

void Transaction::spoil() {
  if (!open_) return;
  spoiled_ = true;
  queue_.reset();
}

void Transaction::discard() {
  queue_.reset();
  bytes_ = commands_ = 0;
  open_ = spoiled_ = false;
}

std::size_t Transaction::commit() {
  open_ = false;
  if (queue_) due = {queue_->data(), bytes_};
  return commands_;
}

void Transaction::release() {
  if (!open_ && due.empty()) discard();
}

}  // namespace bloomery::resp
