#pragma once

#include <memory>

#include "common/protocol/operation.hpp"

namespace bloomery {

using Hashes = std::span<const filter::KeyHash>;

// Whether the partition's keys are hashed as these are.
bool hashes_match(const auto& partition, const KeyBatch& keys) {
  return keys.width == partition.goal.kind().hashing().width;
}

// Whether the shard has every partition of the batch, in the generation that it names (R4).
bool holds(const auto& shard, const KeyBatch& keys) {
  return std::ranges::all_of(keys.slices, [&](const PartitionSlice& slice) {
    const auto* partition = shard.partitions().find(keys.filter, slice.partition);
    return partition != nullptr && hashes_match(*partition, keys);
  });
}

// Serves a read of keys. Each partition answers for its share through Op::read(state, hashes, answers).
template <class Op>
Outcome read_keys(const auto& shard, const Op& request) {
  const KeyBatch& keys = request.keys;
  if (!holds(shard, keys)) return response::NoPartition{};
  const auto partition_of = [&](const PartitionSlice& slice) -> const auto& {
    return *shard.partitions().find({keys.filter.id, slice.partition});
  };
  typename Op::Reply result;
  result.answers.resize(keys.size());
  std::size_t first = 0;
  for (auto slice = keys.slices.begin(); slice != keys.slices.end(); first += slice->keys, ++slice) {
    if (const auto next = slice + 1; next != keys.slices.end()) {
      partition_of(*next).state->prefetch(keys.hashes_of(first + slice->keys, next->keys));
    }
    const auto& partition = partition_of(*slice);
    if constexpr (Op::capability != filter::Capability{}) {
      if (!partition.goal.kind().can(Op::capability)) return response::NoPartition{};
    }
    Op::read(*partition.state, keys.hashes_of(first, slice->keys),
             std::span{result.answers}.subspan(first, slice->keys));
  }
  return result;
}

// The logged form of a write of keys, which it shares with the request. Unless all partitions can take their
// share, none gets it; if they can, each gets Op::apply(partition, attempt, hashes, answers).
template <class Op>
struct KeyWrite {
  static_assert(Op::traits.needs_ticket(), "this logged form is for an operation with a ticket");

  Ticket ticket;
  std::shared_ptr<const KeyBatch> keys;

  [[nodiscard]] bool valid() const { return keys->valid(); }

  void needs(auto& need) const {
    need.filter(keys->filter.id, Use::bits);
    for (const PartitionSlice& slice : keys->slices) {
      need.earlier_reply(ticket, keys->hashes, {keys->filter.id, slice.partition});
    }
  }

  Response apply(auto& shard) const {
    const LogIndex index = shard.applied().index;
    // In a replay, a partition that is ahead may have a later generation than it had at this entry.
    const auto takes = [&](const PartitionSlice& slice) {
      const auto* partition = shard.partitions().find({keys->filter.id, slice.partition});
      return partition != nullptr && hashes_match(*partition, *keys) && !partition->is_stub() &&
             partition->goal.kind().can(Op::capability) &&
             (partition->generation == keys->filter.generation || partition->position >= index);
    };
    if (!std::ranges::all_of(keys->slices, takes)) return response::NoPartition{};
    if (ticket.deadline <= shard.time()) return response::Expired{};
    response::Answers result{std::vector<filter::Answer>(keys->size())};
    auto attempt = shard.partitions().replies().attempt(ticket, keys->hashes, shard.time(), shard.version());
    std::size_t first = 0;
    for (const PartitionSlice& slice : keys->slices) {
      attempt.partition = {keys->filter.id, slice.partition};
      shard.partitions().alter(attempt.partition, index, [&](auto& partition) {
        Op::apply(partition, attempt, keys->hashes_of(first, slice.keys),
                  std::span{result.answers}.subspan(first, slice.keys));
      });
      first += slice.keys;
    }
    return result;
  }
};

}  // namespace bloomery
