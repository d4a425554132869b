#pragma once

#include <algorithm>
#include <thread>

#include "common/base/time.hpp"

namespace bloomery::test {

// Long enough for a sanitized build on a busy machine. Only a failing test waits it out.
constexpr Duration patience = 60s;

// False if `condition` has not held by the deadline.
template <class Condition>
[[nodiscard]] bool wait_until(Condition condition, Duration timeout = patience) {
  const auto deadline = std::chrono::steady_clock::now() + timeout;
  for (Duration pause = 500us; !condition(); pause = std::min<Duration>(2 * pause, 25ms)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace bloomery::test
