#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/filter/core/geometry.hpp"

namespace bloomery::filter {

// The low half of a key's XXH3-128: the part that picks its bits.
using KeyHash = std::uint64_t;

// Hashes each key once. The high half picks one of `partitions`. Both outputs have one slot per key.
void hash_keys(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes);

// How many KeyHash stand for one key. A classic filter needs both halves of its Murmur3 hash.
constexpr std::size_t hash_width(Type type) { return type == Type::classic ? 2 : 1; }

// The same for a filter of any type. `hashes` has hash_width(type) slots per key.
void hash_keys(Type type, std::span<const std::string_view> keys, std::uint64_t seed,
               std::uint32_t partitions, std::span<std::uint32_t> partition_of_key,
               std::span<KeyHash> hashes);

}  // namespace bloomery::filter
