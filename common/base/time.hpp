#pragma once

#include <chrono>

namespace bloomery {

using namespace std::chrono_literals;

using Duration = std::chrono::microseconds;

class Clock;

// A reading of one process's clock. Readings of different processes do not compare.
using Instant = std::chrono::time_point<Clock, Duration>;

// Never steps, and runs on while the machine is suspended, so a lease cannot outlast its length.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
};

// CLOCK_BOOTTIME.
const Clock& boot_clock();

}  // namespace bloomery
