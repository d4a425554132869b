#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/filter/core/hash.hpp"

// Keys that a client has hashed, as docs/hashed-batches.md defines them.
namespace bloomery::filter {

// What a filter that began with so many partitions needs of each key's hash: 8 or 16.
[[nodiscard]] std::size_t wire_hash_bytes(const Hashing& hashing, std::uint32_t partitions);

// Here and below, `hash_bytes` is 8 or 16, and no less than the filter needs.
[[nodiscard]] std::string hash_for_wire(const Hashing& hashing, std::span<const std::string_view> keys,
                                        std::uint64_t seed, std::size_t hash_bytes);

// Gives what Hashing::hash_keys gives for the keys that `wire` was made of. Any whole hashes are valid.
void read_wire_hashes(const Hashing& hashing, std::string_view wire, std::size_t hash_bytes,
                      std::uint32_t partitions, std::span<std::uint32_t> partition_of_key,
                      std::span<KeyHash> hashes);

}  // namespace bloomery::filter
