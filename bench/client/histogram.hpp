#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "common/base/time.hpp"

namespace bloomery::bench {

// Times, to within 1%, in a fixed amount of memory.
class Histogram {
 public:
  void add(Duration time) {
    const auto micros = static_cast<std::uint64_t>(std::clamp(time, Duration{0}, longest).count());
    const auto shift = static_cast<std::uint64_t>(std::bit_width(micros / (2 * steps)));
    ++buckets_[shift * steps + (micros >> shift)];
    ++count_;
    max_ = std::max(max_, time);
  }

  [[nodiscard]] Duration max() const { return max_; }

  // Never below the true value. 0 if there are no times.
  [[nodiscard]] Duration quantile(double share) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
    std::uint64_t bucket = 0;
    for (std::uint64_t seen = buckets_[0]; seen < rank;) seen += buckets_[++bucket];
    const std::uint64_t shift = std::max<std::uint64_t>(bucket / steps, 1) - 1;
    return std::min(max_, Duration{((bucket - shift * steps + 1) << shift) - 1});
  }

 private:
  static constexpr std::uint64_t steps = 128;  // from one power of two to the next
  static constexpr Duration longest{(std::int64_t{1} << 40) - 1};

  std::array<std::uint64_t, 34 * steps> buckets_{};
  std::uint64_t count_ = 0;
  Duration max_{};
};

}  // namespace bloomery::bench
