#include "node/shard/memory/memory_budget.hpp"

namespace bloomery::node {

MemoryBudget::Charge& MemoryBudget::Charge::operator=(Charge&& other) noexcept {
  std::swap(total_, other.total_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

void MemoryBudget::Charge::set(std::uint64_t bytes) {
  if (bytes != bytes_) total_->fetch_add(bytes - bytes_, std::memory_order_relaxed);
  bytes_ = bytes;
}

std::optional<MemoryBudget::Charge> MemoryBudget::reserve_below(std::uint64_t ceiling, std::uint64_t bytes) {
  std::uint64_t before = used();
  do {
    if (bytes > ceiling - std::min(ceiling, before)) return std::nullopt;
  } while (!used_.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
  Charge charge{*this};
  charge.bytes_ = bytes;
  return charge;
}

MemoryBudget::Charge MemoryBudget::count_in(Tally tally, std::uint64_t bytes) {
  Charge charge;
  charge.total_ = &tallies_.at(static_cast<std::size_t>(tally));
  charge.set(bytes);
  return charge;
}

Error out_of_memory(std::uint64_t needed, std::uint64_t ceiling) {
  return make_error(
      ErrorCode::out_of_memory,
      "{} bytes are needed and --max-memory leaves a filter {}; use a smaller capacity or raise the limit",
      needed, ceiling);
}

Error does_not_fit(std::uint64_t needed, std::uint64_t limit) {
  return make_error(
      ErrorCode::out_of_memory,
      "the filter needs {} bytes and --max-memory leaves filters {}; its keys are kept, so raise the "
      "limit, or drop it",
      needed, limit);
}

}  // namespace bloomery::node
