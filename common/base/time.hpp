#pragma once

#include <chrono>

namespace bloomery {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;

// By a wall clock, which may be wrong or jump. It is shown to people, and nothing is decided by it.
using UnixTime = std::chrono::sys_time<std::chrono::milliseconds>;

class Clock;

// A reading of one process's clock. Readings of different processes do not compare.
using Instant = std::chrono::time_point<Clock, Duration>;

// Never steps, and runs on while the machine is suspended, so a lease cannot outlast its length.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;

  // A simulated clock has no other source of time.
  [[nodiscard]] virtual UnixTime unix_time() const {
    return UnixTime{std::chrono::floor<UnixTime::duration>(now().time_since_epoch())};
  }
};

// CLOCK_BOOTTIME.
const Clock& boot_clock();

}  // namespace bloomery
