#pragma once

#include <span>

#include "common/filter/core/hash.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

// The id under which a shard gets these keys of a client's request. One header and body can be read as other
// keys, under another encoding, and those must not get these answers. Binding the result again gives `id`
// back, which is how a shard finds what all shares of a request have in common.
[[nodiscard]] RequestId bound_to(const RequestId& id, std::span<const filter::KeyHash> hashes);

}  // namespace bloomery
