#pragma once

#include "common/cluster/client/shard_client.hpp"
#include "router/service/filter_service.hpp"
#include "router/service/pace.hpp"

namespace bloomery {

// Adds the keys of `from` to `into`, holding one piece at a time. It first sees that every partition has
// room, so a union that is too large changes nothing, unless adds fill `into` meanwhile. The union
// has the later `lost_keys_at` of the two.
void merge_piecewise(const Clock& clock, ShardClient& client, const Descriptor& into, const Descriptor& from,
                     IdempotencyId id, Pace pace, Done<void> done);

}  // namespace bloomery
