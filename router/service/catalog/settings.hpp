#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "common/base/error.hpp"
#include "common/filter/core/sizing.hpp"

namespace bloomery {

// What a user asked for, already within common/base/limits.hpp.
struct Settings {
  filter::Goal goal{.capacity = 100'000, .error_rate = 0.01};
  std::optional<std::uint64_t> seed;
  std::optional<std::chrono::seconds> ttl;
  std::optional<std::string> like;  // a filter whose settings and seed take the place of all these but `ttl`
};

// The size of the filter that `settings` would make, or why there can be none.
[[nodiscard]] Result<filter::Plan> plan_filter(const Settings& settings);

}  // namespace bloomery
