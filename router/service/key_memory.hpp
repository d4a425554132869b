#pragma once

#include <algorithm>
#include <cstddef>

#include "common/base/limits.hpp"

namespace bloomery {

// About the most memory that a request for this many keys takes while it runs: each key's view, hash, place
// and answer, their copies on the way to the journal, and a call to each shard.
[[nodiscard]] constexpr std::size_t bytes_for_keys(std::size_t keys) {
  constexpr std::size_t key_bytes = 64;
  constexpr std::size_t call_bytes = 768;
  constexpr std::size_t usual_shards = 64;
  return std::min(keys, limits::request_keys) * key_bytes + std::min(keys, usual_shards) * call_bytes;
}

}  // namespace bloomery
