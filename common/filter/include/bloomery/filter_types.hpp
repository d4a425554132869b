#pragma once

#include <cstdint>

namespace bloomery::filter {

// Stored in files: add at the end.
enum class Type : std::uint8_t {
  bloom,     // keys stay for good
  counting,  // keys can be removed
  rolling,   // keys expire
  classic,   // Guava's hash and bits
};

enum class FileFormat : std::uint8_t { bloomery, guava };

// A rolling filter is a ring of this many generations. It rotates once in each fifth of its window, so a key
// stays for a window at least, and for a fifth more at most.
constexpr std::uint32_t live_generations = 6;
constexpr std::uint32_t rotations_per_window = live_generations - 1;

}  // namespace bloomery::filter
