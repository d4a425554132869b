#pragma once

#include <cstdint>

#include "node/state_machine/hosted_shard.hpp"

namespace bloomery::node {

// Acts on the damage that the job::Scrub with this serial has found in a shard's checkpoint (R16). What is in
// memory is written anew. For anything else the replica is refilled, if a peer can do that. If none can, it
// goes on, since each read checks what it gets, and memory may hold the last good copy (R18).
void repair_pages(HostedShard& shard, std::uint64_t serial, const StoredDamage& damage);

}  // namespace bloomery::node
