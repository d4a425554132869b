#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "common/filter/core/hash.hpp"

namespace bloomery::filter {

// The arguments of hash_keys(), or if `in_order` of hash_keys_in_order().
struct HashJob {
  const std::string_view* keys;
  std::size_t count;
  std::uint64_t seed;
  std::uint32_t partitions;
  bool in_order;
  std::uint32_t* partition_of_key;
  KeyHash* hashes;
};

// Does the keys from `first` to before `end`, one at a time, with xxHash itself.
void hash_plainly(const HashJob& job, std::size_t first, std::size_t end);

// Each does them all, with the same results (R1). They exist on x86-64, for a processor with that Kernel.
void hash_with_avx2(const HashJob& job);
void hash_with_avx512(const HashJob& job);

}  // namespace bloomery::filter
