#include "common/filter/core/hash.hpp"

#include <xxhash.h>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/probe.hpp"

namespace bloomery::filter {
namespace {

template <bool InOrder>
void hash_each(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  expect(partitions >= 1, "a partition");
  expect(partition_of_key.size() >= keys.size() && hashes.size() >= keys.size(), "a slot for each key");
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(keys[i].data(), keys[i].size(), seed);
    partition_of_key[i] = static_cast<std::uint32_t>(scale(InOrder ? hash.low64 : hash.high64, partitions));
    hashes[i] = InOrder ? hash.low64 * partitions : hash.low64;
  }
}

}  // namespace

void hash_keys(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  hash_each<false>(keys, seed, partitions, partition_of_key, hashes);
}

void hash_keys_in_order(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
                        std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  hash_each<true>(keys, seed, partitions, partition_of_key, hashes);
}

}  // namespace bloomery::filter
