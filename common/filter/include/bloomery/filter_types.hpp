#pragma once

#include <cstdint>

namespace bloomery::filter {

enum class Type : std::uint8_t {
  bloom,     // keys stay for good
  counting,  // each add counts, and a remove undoes one
  rolling,   // keys expire
  classic,   // Guava's hash and bits
  set,       // keys can be removed; a repeated add or remove changes nothing
};

// How a type keeps its keys. Of those that a type has, the first here is its default.
enum class Layout : std::uint8_t {
  ordered,       // `bloom` and `rolling`: bits in the order of the hashes, so that a partition can split
  scattered,     // `bloom` and `rolling`: a key's bits lie anywhere in its partition
  hashes,        // `set` and `counting`: each key's 64-bit hash
  fingerprints,  // `counting`: as much of the hash as the error rate needs
  counters,      // `counting`: a counting Bloom filter
  guava,         // `classic`
  redisbloom,    // `bloom`: RedisBloom's hashes, bits and growth
};

enum class FileFormat : std::uint8_t { bloomery, guava };

// A rolling filter is a ring of this many generations. It rotates once in each fifth of its window, so a key
// stays for a window at least, and for a fifth more at most.
constexpr std::uint32_t live_generations = 6;
constexpr std::uint32_t rotations_per_window = live_generations - 1;

}  // namespace bloomery::filter
