#pragma once

#include <vector>

#include "router/service/descriptor_cache.hpp"
#include "router/service/keys/key_splitter.hpp"

namespace bloomery {

// Asks the parents of recent splits what they answered to the request of `context`, for the keys that they
// had (R24). The result has an answer for each of the keys that `split` was made of, in their order; it is
// empty if none was given, and an error if a shard could not tell. `gone` is called in its place if the
// descriptor is out of date.
void recall_answers(ShardCalls& shards, const KnownFilter& filter, const SplitKeys& split,
                    const RequestContext& context, Done<std::vector<filter::Answer>> done,
                    std::function<void()> gone);

}  // namespace bloomery
