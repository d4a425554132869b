#include "common/protocol/key_batch.hpp"

#include <xxhash.h>

#include <algorithm>

#include "common/base/limits.hpp"

namespace bloomery {

bool KeyBatch::valid() const {
  std::uint64_t total = 0;
  for (const PartitionSlice& slice : slices) total += slice.keys;
  const auto known = [](filter::Answer answer) { return answer <= filter::Answer::unsettled; };
  return (earlier.empty() || earlier.size() == total) && std::ranges::all_of(earlier, known) &&
         (may_be_new.empty() || may_be_new.size() == total) && width >= 1 && total * width == hashes.size() &&
         total <= limits::request_keys &&
         std::ranges::adjacent_find(slices, std::greater_equal{}, &PartitionSlice::partition) == slices.end();
}

RequestId bound_to(const RequestId& id, std::span<const filter::KeyHash> hashes) {
  const XXH128_hash_t hash = XXH3_128bits(hashes.data(), hashes.size_bytes());
  return {id.high ^ hash.high64, id.low ^ hash.low64};
}

RequestId recall_id(const RequestId& id, std::span<const filter::KeyHash> hashes) {
  return {bound_to(id, {}).high, bound_to(id, hashes).low};
}

}  // namespace bloomery
