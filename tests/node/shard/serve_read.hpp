#pragma once

#include "node/shard/partitions/measurement.hpp"
#include "node/shard/shard_state.hpp"

namespace bloomery::test {

// What a leader with this state answers to a request that only reads.
Response serve_read(const node::ShardState& state, const auto& request) {
  struct {
    const node::ShardState& state;

    [[nodiscard]] const node::ShardState& shard() const { return state; }
    [[nodiscard]] ShardTime now() const { return state.time(); }
    [[nodiscard]] static bool is_oversized(PartitionId /*id*/) { return false; }
    static Outcome measure_anywhere(const request::Measure& /*of_a_cold_filter*/) { return std::nullopt; }
  } leader{state};
  return request.serve(leader).value();
}

}  // namespace bloomery::test
