#include "common/filter/core/hash.hpp"

#include <xxhash.h>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/kernel.hpp"
#include "common/filter/core/probe.hpp"
#include "common/filter/core/xxh3/hash_job.hpp"

namespace bloomery::filter {
namespace {

void hash_each(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               bool in_order, std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  expect(partitions >= 1, "a partition");
  expect(partition_of_key.size() >= keys.size() && hashes.size() >= keys.size(), "a slot for each key");
  const HashJob job{keys.data(),  keys.size(), seed, partitions, in_order, partition_of_key.data(),
                    hashes.data()};
#if defined(__x86_64__)
  constexpr std::size_t least_keys_for_vectors = 8;
  const Kernel kernel = keys.size() >= least_keys_for_vectors ? active_kernel() : Kernel::portable;
  if (kernel == Kernel::avx512) return hash_with_avx512(job);
  if (kernel == Kernel::avx2) return hash_with_avx2(job);
#endif
  hash_plainly(job, 0, job.count);
}

}  // namespace

void hash_plainly(const HashJob& job, std::size_t first, std::size_t end) {
  for (std::size_t i = first; i < end; ++i) {
    const XXH128_hash_t hash = XXH3_128bits_withSeed(job.keys[i].data(), job.keys[i].size(), job.seed);
    job.partition_of_key[i] =
        static_cast<std::uint32_t>(scale(job.in_order ? hash.low64 : hash.high64, job.partitions));
    job.hashes[i] = job.in_order ? hash.low64 * job.partitions : hash.low64;
  }
}

void hash_keys(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
               std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  hash_each(keys, seed, partitions, false, partition_of_key, hashes);
}

void hash_keys_in_order(std::span<const std::string_view> keys, std::uint64_t seed, std::uint32_t partitions,
                        std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  hash_each(keys, seed, partitions, true, partition_of_key, hashes);
}

}  // namespace bloomery::filter
