#include "common/filter/core/error_model.hpp"

#include <algorithm>
#include <cmath>

namespace bloomery::filter {
namespace {

// Beyond this load nearly every bit is set, and exp(-load) would soon underflow.
constexpr double saturating_load = 700;

// The words of a block fill independently.
double in_all_words(double chance) {
  const double in_two = chance * chance;
  const double in_four = in_two * in_two;
  return in_four * in_four;
}

}  // namespace

// Summed term by term: the closed form alternates in sign, and loses every digit at small loads.
BlockRate block_rate(double load, double word_bits) {
  if (load > saturating_load) {
    return {.mean = 1, .deviation = 0};
  }
  const auto heaviest = static_cast<int>(load + 8 * std::sqrt(load) + 24);
  double weight = std::exp(-load);
  double one_clear = 1;  // the chance that a given bit of a word is clear
  double two_clear = 1;  // and that two given bits are
  double mean = 0;
  double mean_square = 0;
  for (int patterns = 1; patterns <= heaviest; ++patterns) {
    weight *= load / patterns;
    one_clear *= 1 - 1 / word_bits;
    two_clear *= 1 - 2 / word_bits;
    const double fill = 1 - one_clear;
    const double fill_square = fill / word_bits + (1 - 1 / word_bits) * (1 - 2 * one_clear + two_clear);
    mean += weight * in_all_words(fill);
    mean_square += weight * in_all_words(fill_square);
  }
  return {.mean = mean, .deviation = std::sqrt(std::max(0.0, mean_square - mean * mean))};
}

double classic_rate(double keys, double bits, double hashes, double deviations) {
  const double load = keys * hashes / bits;
  const double clear = std::exp(-load);
  const double variance = std::max(0.0, clear * (1 - (1 + load) * clear) / bits);
  const double fill = std::min(1.0, -std::expm1(-load) + deviations * std::sqrt(variance));
  // A key's bits lie at equal steps. The step can be 0, or that of another key, which in a small layer is
  // likelier than a textbook false positive.
  constexpr double unlucky_steps = 3;
  return std::min(1.0, std::pow(fill, hashes) + unlucky_steps * fill / bits);
}

double classic_keys_met(std::uint64_t count, double rate, double hashes) {
  return static_cast<double>(count) / (1 - rate / (1 + 0.69 * hashes));
}

double keys_met(std::uint64_t count, double rate) {
  // A bound, for rates up to 0.5, on the mean of the rate over the whole filling.
  const double mean_rate = rate * (0.2 + 0.3 * rate);
  return static_cast<double>(count) / (1 - mean_rate);
}

}  // namespace bloomery::filter
