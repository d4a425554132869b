#include <murmurhash.h>

#include <limits>

#include "common/filter/core/expect.hpp"
#include "common/filter/kinds/classic/classic_kind.hpp"

namespace bloomery::filter {
namespace {

void murmur_keys(std::span<const std::string_view> keys, std::uint64_t /*seed*/, std::uint32_t partitions,
                 std::span<std::uint32_t> partition_of_key, std::span<KeyHash> hashes) {
  expect(partitions == 1, "a classic filter of one partition");
  expect(partition_of_key.size() >= keys.size() && hashes.size() >= 2 * keys.size(), "slots for each key");
  for (std::size_t i = 0; i < keys.size(); ++i) {
    expect(keys[i].size() <= std::numeric_limits<int>::max(), "a key that Java could hold");
    lmmh_x64_128(keys[i].data(), static_cast<unsigned>(keys[i].size()), 0, &hashes[2 * i]);
    partition_of_key[i] = 0;
  }
}

}  // namespace

const Hashing& ClassicKind::hashing() const {
  static constexpr Hashing both_halves{2, true, murmur_keys};
  return both_halves;
}

}  // namespace bloomery::filter
