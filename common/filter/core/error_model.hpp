#pragma once

#include <cstdint>

// The error rate of a blocked layer, which the textbook formula understates.
namespace bloomery::filter {

// The chance that a key has the same 64-bit hash as one given other key. No number of bits tells them apart.
constexpr double hash_collision_rate = 0x1p-64;

// The chance that a block holds a random pattern, over blocks whose loads follow a Poisson distribution.
struct BlockRate {
  double mean = 0;
  double deviation = 0;  // from one block to the next
};

// `load` is the mean number of patterns set in a block, whose words have `word_bits` bits or counters.
[[nodiscard]] BlockRate block_rate(double load, double word_bits = 64);

// The rate of a classic layer whose share of set bits is `deviations` standard deviations above its mean.
[[nodiscard]] double classic_rate(double keys, double bits, double hashes, double deviations);

// At most how many distinct keys a layer has met, when it has taken `count` and its rate has reached `rate`.
// The others were false positives: they are not counted, yet the layer is as full as if it had taken them.
[[nodiscard]] double keys_met(std::uint64_t count, double rate);

// The same for a classic layer, whose rate rises sooner the fewer hashes it has.
[[nodiscard]] double classic_keys_met(std::uint64_t count, double rate, double hashes);

}  // namespace bloomery::filter
