#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

// The error rate of a Bloom filter that takes all of a key's bits from two hashes.
namespace bloomery::filter {

// The rate of a layer whose share of set bits is `deviations` standard deviations above its mean.
inline double classic_rate(double keys, double bits, double hashes, double deviations) {
  const double load = keys * hashes / bits;
  const double clear = std::exp(-load);
  const double variance = std::max(0.0, clear * (1 - (1 + load) * clear) / bits);
  const double fill = std::min(1.0, -std::expm1(-load) + deviations * std::sqrt(variance));
  // A key's bits lie at equal steps. The step can be 0, or that of another key, which in a small layer is
  // likelier than a textbook false positive.
  constexpr double unlucky_steps = 3;
  return std::min(1.0, std::pow(fill, hashes) + unlucky_steps * fill / bits);
}

// As BlockedModel::keys_met(). The rate rises sooner the fewer hashes a layer has.
inline double classic_keys_met(std::uint64_t count, double rate, double hashes) {
  return static_cast<double>(count) / (1 - rate / (1 + 0.69 * hashes));
}

// As LayerModel::uncounted(): the same share, in whole numbers.
inline std::uint64_t classic_uncounted(std::uint64_t rate, std::uint32_t hashes) {
  return rate * 100 / (100 + 69 * hashes);
}

}  // namespace bloomery::filter
