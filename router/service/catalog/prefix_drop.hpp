#pragma once

#include <cstdint>
#include <string>

#include "router/service/shard_calls.hpp"

namespace bloomery {

// Drops the filters whose names begin with `prefix`, which is empty or has passed check_prefix(), and gives
// their number. One that is made or renamed meanwhile may stay.
//
// The shards go side by side, each a page of names at a time, and each step has the whole timeout. A failure
// stops only its own shard or name, and its message says how many were dropped. A repeat under the same retry
// id gets the first replies of the steps that were done, and so counts those filters too.
void drop_by_prefix(ShardCalls& shards, const std::string& prefix, const RequestContext& context,
                    const Done<std::uint64_t>& done);

}  // namespace bloomery
