#pragma once

#include <span>

#include "node/replication/core.hpp"

namespace bloomery::node {

// Whether memory is so full, or so much is waited for, that idle subjects should leave it.
[[nodiscard]] bool memory_is_tight(const ThreadContext& context);

// Evicts about the least recently used subjects of one thread's shards, and asks for a checkpoint of those
// that have changed. What was touched since the last tick stays, so whoever waits for several subjects gets
// them all.
void make_room(const ThreadContext& context, std::span<Core* const> shards);

}  // namespace bloomery::node
