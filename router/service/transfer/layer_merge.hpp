#pragma once

#include "router/service/transfer/followed_filter.hpp"

namespace bloomery {

// Adds the keys of one filter with Capability::redisbloom to another of its kind, whatever their sizes. Each
// layer of `from` is united with one of the same size that has room, or else becomes a new layer of `into`.
// Its keys are counted there before their bits come, so adds that go on meanwhile cannot overfill it.
void merge_by_layers(FollowedFilter into, FollowedFilter from, Done<void> done);

}  // namespace bloomery
