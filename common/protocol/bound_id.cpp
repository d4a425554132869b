#include "common/protocol/bound_id.hpp"

#include <xxhash.h>

namespace bloomery {

RequestId bound_to(const RequestId& id, std::span<const filter::KeyHash> hashes) {
  const XXH128_hash_t hash = XXH3_128bits(hashes.data(), hashes.size_bytes());
  return {id.high ^ hash.high64, id.low ^ hash.low64};
}

}  // namespace bloomery
