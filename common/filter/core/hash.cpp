#include "common/filter/core/hash.hpp"

#include <xxhash.h>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/probe.hpp"

namespace bloomery::filter {

void hash_keys(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  expect(partitions >= 1, "a partition");
  expect(partition_of_key.size() >= keys.size() && hashes.size() >= keys.size(), "a slot for each key");
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(keys[i].data(), keys[i].size(), seed);
    partition_of_key[i] = static_cast<std::uint32_t>(scale(hash.high64, partitions));
    hashes[i] = hash.low64;
  }
}

}  // namespace bloomery::filter
