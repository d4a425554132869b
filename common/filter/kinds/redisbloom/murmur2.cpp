// Austin Appleby's two functions, which Debian's libmurmurhash lacks.

#include "common/filter/kinds/redisbloom/murmur2.hpp"

#include <algorithm>
#include <cstring>

#include "common/filter/core/expect.hpp"

namespace bloomery::filter::redisbloom {
namespace {

template <class Word>
Word word_at(std::string_view key, std::size_t at) {
  Word word = 0;
  std::memcpy(&word, key.data() + at, sizeof word);
  return word;
}

// The last `count` bytes, which are fewer than a word has, and at least one.
template <class Word>
Word last_bytes(std::string_view key, std::size_t count) {
  if (key.size() >= sizeof(Word))
    return word_at<Word>(key, key.size() - sizeof(Word)) >> (8 * (sizeof(Word) - count));
  Word word = 0;
  for (std::size_t at = 0; at < count; ++at) word |= Word{static_cast<unsigned char>(key[at])} << (8 * at);
  return word;
}

constexpr std::uint64_t factor_64 = 0xc6a4a7935bd1e995;

std::uint64_t murmur_64a(std::string_view key, std::uint64_t seed) {
  const auto fold = [](std::uint64_t word) { return word ^ (word >> 47U); };
  std::uint64_t hash = seed ^ (key.size() * factor_64);
  std::size_t at = 0;
  for (; key.size() - at >= sizeof hash; at += sizeof hash)
    hash = (hash ^ (fold(word_at<std::uint64_t>(key, at) * factor_64) * factor_64)) * factor_64;
  if (at < key.size()) hash = (hash ^ last_bytes<std::uint64_t>(key, key.size() - at)) * factor_64;
  return fold(fold(hash) * factor_64);
}

std::uint32_t murmur_32(std::string_view key, std::uint32_t seed) {
  constexpr std::uint32_t factor = 0x5bd1e995;
  const auto fold = [](std::uint32_t word, unsigned shift) { return word ^ (word >> shift); };
  std::uint32_t hash = seed ^ static_cast<std::uint32_t>(key.size());
  std::size_t at = 0;
  for (; key.size() - at >= sizeof hash; at += sizeof hash)
    hash = (hash * factor) ^ (fold(word_at<std::uint32_t>(key, at) * factor, 24) * factor);
  if (at < key.size()) hash = (hash ^ last_bytes<std::uint32_t>(key, key.size() - at)) * factor;
  return fold(fold(hash, 13) * factor, 15);
}

template <std::size_t width>
void hash_twice(std::span<const std::string_view> keys, std::uint64_t /*seed*/, std::uint32_t partitions,
                std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  expect(partitions == 1, "a RedisBloom filter of one partition");
  expect(partition_of_key.size() >= keys.size() && hashes.size() >= width * keys.size(),
         "slots for each key");
  std::ranges::fill(partition_of_key.first(keys.size()), 0);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if constexpr (width == 2) {
      hashes[2 * i] = murmur_64a(keys[i], factor_64);
      hashes[2 * i + 1] = murmur_64a(keys[i], hashes[2 * i]);
    } else {
      const std::uint32_t first = murmur_32(keys[i], 0x9747b28c);
      hashes[i] = KeyHash{murmur_32(keys[i], first)} << 32U | first;
    }
  }
}

}  // namespace

constinit const Hashing hashing_64{2, true, hash_twice<2>};
constinit const Hashing hashing_32{1, true, hash_twice<1>};

}  // namespace bloomery::filter::redisbloom
