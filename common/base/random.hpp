#pragma once

#include <cstdint>
#include <limits>
#include <random>

namespace bloomery {

// From the system's entropy, and never 0.
[[nodiscard]] inline std::uint64_t random_id() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>{1, std::numeric_limits<std::uint64_t>::max()}(device);
}

}  // namespace bloomery
