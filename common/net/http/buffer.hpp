#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"

namespace bloomery::http {

// The bytes that all connections of a server may hold together. Any thread may use it.
class Budget {
 public:
  explicit Budget(std::size_t limit) : limit_(limit) {}

  // Raises one holder's share from `held` to `wanted`, or changes nothing. Large shares leave a quarter of
  // the budget alone, so that a few slow uploads cannot shut out ordinary requests. Small ones may go on into
  // a reserve of an eighth beyond it, so that a flood cannot either.
  [[nodiscard]] bool try_raise(std::size_t held, std::size_t wanted);

  // For bytes that exist already and so cannot be refused.
  void take(std::size_t bytes) { used_.fetch_add(bytes, std::memory_order_relaxed); }
  void give_back(std::size_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }

  [[nodiscard]] std::size_t used() const { return used_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool tight() const { return used() > limit_ / 2; }
  [[nodiscard]] bool spent() const { return used() > limit_; }
  [[nodiscard]] bool has_reserve() const { return used() < with_reserve(); }
  [[nodiscard]] bool overdrawn() const { return used() > limit_ + limit_ / 4; }

  // The most that one holder can have.
  [[nodiscard]] std::size_t largest_share() const { return limit_ - limit_ / 4; }

 private:
  [[nodiscard]] std::size_t with_reserve() const { return limit_ + limit_ / 8; }

  std::size_t limit_;
  std::atomic<std::size_t> used_ = 0;
};

// What one request has of a Budget for the work on it.
class MemoryReservation {
 public:
  explicit MemoryReservation(Budget& budget) : budget_(budget) {}
  MemoryReservation(const MemoryReservation&) = delete;
  MemoryReservation& operator=(const MemoryReservation&) = delete;
  ~MemoryReservation() { release(); }

  // The error is too_large if they could never fit beside the request's input, and else overloaded.
  [[nodiscard]] Result<void> take(std::size_t bytes, std::size_t input_bytes);
  void release();

 private:
  Budget& budget_;
  std::size_t bytes_ = 0;
};

// Memory for one connection's input, followed by `body_padding` more bytes. What it has beyond `own_bytes`
// is taken from a Budget.
class Buffer {
 public:
  static constexpr std::size_t own_bytes = 4 * limits::kib;
  static constexpr std::size_t large_bytes = limits::mib;

  explicit Buffer(Budget& budget);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { budget_.give_back(capacity_ - own_bytes); }

  [[nodiscard]] char* data() const { return bytes_.get(); }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  // Both keep the first `kept` bytes.
  [[nodiscard]] bool try_grow(std::size_t capacity, std::size_t kept);
  void shrink(std::size_t kept);  // to `own_bytes`

 private:
  void reallocate(std::size_t capacity, std::size_t kept);

  Budget& budget_;
  std::unique_ptr<char[]> bytes_;  // NOLINT(*-avoid-c-arrays): a vector would touch every page at once
  std::size_t capacity_ = 0;
};

}  // namespace bloomery::http
