#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct io_uring;  // NOLINT(*-identifier-naming): liburing's

namespace bloomery {

// One recv() or send() that does not block.
struct Transfer {
  enum class Direction : std::uint8_t { in, out };

  int descriptor = -1;
  Direction direction = Direction::in;
  std::span<char> bytes;
  std::ptrdiff_t result = 0;  // the bytes moved, or minus errno
};

// Makes many transfers in one system call through io_uring, or else in one call each. All have ended when
// run() returns, so the kernel never holds a buffer or a descriptor while other code runs.
class Transfers {
 public:
  explicit Transfers(bool try_io_uring);

  void run(std::span<Transfer> transfers);

  // Empty if it uses io_uring.
  [[nodiscard]] const std::string& why_no_io_uring() const { return why_no_ring_; }

 private:
  struct CloseRing {
    void operator()(io_uring* ring) const;
  };

  // Returns how many it made.
  std::size_t run_on_ring(std::span<Transfer> transfers);

  std::unique_ptr<io_uring, CloseRing> ring_;
  std::string why_no_ring_;
};

}  // namespace bloomery
