#include "common/filter/core/hashed_keys.hpp"

#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/probe.hpp"

namespace bloomery::filter {
namespace {

std::uint64_t wire_word(const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

}  // namespace

std::size_t wire_hash_bytes(const Hashing& hashing, std::uint32_t partitions) {
  const bool needs_high_half = partitions > 1 && &hashing != &ordered_hashing;
  return sizeof(KeyHash) * (needs_high_half ? 2 : hashing.width);
}

std::string hash_for_wire(const Hashing& hashing, std::span<const std::string_view> keys, std::uint64_t seed,
                          std::size_t hash_bytes) {
  std::vector<KeyHash> words(keys.size() * hash_bytes / sizeof(KeyHash));
  if (hash_bytes == wire_hash_bytes(hashing, 1)) {
    std::vector<std::uint32_t> all_first(keys.size());
    hashing.hash_keys(keys, seed, 1, all_first, words);
  } else {
    expect(!hashing.foreign && hash_bytes == sizeof(XXH128_hash_t), "8 or 16 bytes");
    for (auto word = words.begin(); const std::string_view key : keys) {
      const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), seed);
      *word++ = hash.low64;
      *word++ = hash.high64;
    }
  }
  return {reinterpret_cast<const char*>(words.data()), words.size() * sizeof(KeyHash)};
}

void read_wire_hashes(const Hashing& hashing, std::string_view wire, std::size_t hash_bytes,
                      std::uint32_t partitions, std::span<std::uint32_t> partition_of_key,
                      std::span<KeyHash> hashes) {
  const std::size_t needed = wire_hash_bytes(hashing, partitions);
  expect(partitions >= 1 && hash_bytes >= needed, "a partition, and enough of each hash");
  const std::size_t keys = wire.size() / hash_bytes;
  expect(partition_of_key.size() >= keys && hashes.size() >= keys * hashing.width, "slots for each key");
  const char* next = wire.data();
  if (keys > 0 && partitions == 1 && hash_bytes == needed) {
    std::memcpy(hashes.data(), next, keys * hash_bytes);
    std::ranges::fill(partition_of_key.first(keys), 0);
  } else if (needed == sizeof(KeyHash)) {
    for (std::size_t key = 0; key < keys; ++key, next += hash_bytes) {
      const __uint128_t product = __uint128_t{wire_word(next)} * partitions;
      partition_of_key[key] = static_cast<std::uint32_t>(product >> 64U);
      hashes[key] = static_cast<KeyHash>(product);
    }
  } else {
    for (std::size_t key = 0; key < keys; ++key, next += hash_bytes) {
      partition_of_key[key] =
          static_cast<std::uint32_t>(scale(wire_word(next + sizeof(KeyHash)), partitions));
      hashes[key] = wire_word(next);
    }
  }
}

}  // namespace bloomery::filter
