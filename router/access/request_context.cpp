#include "router/access/request_context.hpp"

#include <xxhash.h>

#include <vector>

namespace bloomery {

RequestId idempotency_id(std::span<const std::string_view> parts) {
  // Each part is hashed alone, so that moving a byte from one to the next gives another id.
  std::vector<XXH128_hash_t> hashes;
  hashes.reserve(parts.size());
  for (const std::string_view part : parts) hashes.push_back(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t whole = XXH3_128bits(hashes.data(), hashes.size() * sizeof(XXH128_hash_t));
  return {whole.high64, whole.low64};
}

}  // namespace bloomery
