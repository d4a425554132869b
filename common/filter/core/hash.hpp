#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace bloomery::filter {

// A key's position within the partition that hashing picks for it, from the low half of its XXH3-128.
using KeyHash = std::uint64_t;

// Hashes each key once. The high half picks one of `partitions`. Both outputs have one slot per key.
void hash_keys(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes);

// Likewise, but the low half picks the partition too, so that each has a range of them. A hash is the low
// half's place in that range, stretched to 64 bits: those of one partition lie `partitions` apart.
void hash_keys_in_order(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
                        std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes);

// How a kind turns keys into hashes.
struct Hashing {
  std::size_t width;  // how many KeyHash stand for one key, in `hashes` too: 1 or 2
  bool foreign;       // another program's, which knows only the seed 0 and one partition
  decltype(filter::hash_keys)& hash_keys;
};

inline constexpr Hashing xxh3_hashing{1, false, hash_keys};
inline constexpr Hashing ordered_hashing{1, false, hash_keys_in_order};

}  // namespace bloomery::filter
