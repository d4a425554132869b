#pragma once

#include <span>

#include "node/state_machine/filter_machine.hpp"

namespace bloomery::node {

// Whether memory is so full, or so much is waited for, that idle filters and names should leave it.
[[nodiscard]] bool memory_is_tight(const ThreadContext& context);

// Evicts about the least recently used filters and names of one thread's shards, and asks for a checkpoint of
// those that have changed. What was touched since the last tick stays, so whoever waits for several gets them
// all.
void make_room(ThreadContext& context, std::span<ShardCache* const> shards);

}  // namespace bloomery::node
