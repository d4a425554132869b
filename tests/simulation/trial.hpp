#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tests/simulation/world.hpp"

namespace bloomery::sim {

struct Verdict {
  std::optional<std::string> violation;
  Duration simulated{};
  std::uint64_t fingerprint = 0;
  Tally tally;
};

// Makes up a cluster, its clients and its faults from `seed`, lets it heal, and checks every promise. If the
// process aborts meanwhile, it prints the seed first.
[[nodiscard]] Verdict run_trial(std::uint64_t seed, bool tracing = false);

[[nodiscard]] std::uint32_t replicas_in_trial(std::uint64_t seed);

}  // namespace bloomery::sim
