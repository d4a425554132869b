#pragma once

#include <memory>
#include <utility>

#include "common/protocol/intent.hpp"
#include "common/protocol/operation.hpp"

namespace bloomery {

using Hashes = std::span<const filter::KeyHash>;

// Whether the partition's keys are hashed as these are.
bool hashes_match(const auto& partition, const KeyBatch& keys) {
  return keys.width == partition.goal.kind().hashing().width;
}

// Empty if the shard has every partition of the batch, in the generation that it names (R4), and none is
// sealed (R23). One that is retired cannot be read, but still tells a write what it has answered before
// (R24).
Outcome obstacle_to(request::Effect effect, const auto& shard, const KeyBatch& keys) {
  Outcome obstacle;
  for (const PartitionSlice& slice : keys.slices) {
    const auto* partition = shard.partitions().find(keys.filter, slice.partition);
    if (partition == nullptr || !hashes_match(*partition, keys)) return response::NoPartition{};
    const Handover handover = partition->handover();
    if (handover.retired && effect == request::read_only) return response::NoPartition{};
    if (handover.sealed) obstacle = response::Busy{};
  }
  return obstacle;
}

// Serves a read of keys. Each partition answers for its share through Op::read(state, hashes, answers).
template <class Op>
Outcome read_keys(const auto& shard, const Op& request) {
  const KeyBatch& keys = request.keys;
  if (Outcome obstacle = obstacle_to(request::read_only, shard, keys)) return obstacle;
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
    const auto answers = std::span{result.answers}.subspan(first, slice->keys);
    Op::read(*partition.state, keys.hashes_of(first, slice->keys), answers);
    if constexpr (std::is_same_v<typename Op::Reply, response::Answers>)
      shard.partitions().checks().count({keys.filter.id, slice->partition}, partition, answers);
  }
  return result;
}

// The logged form of a write of keys, which it shares with the request. Unless all partitions can take their
// share, none gets it; if they can, each gets Op::apply(partition, attempt, hashes, answers). But one that
// has split takes nothing and stops no other: in a replay, a partition that is ahead cannot tell whether it
// was sealed then.
template <class Op>
struct KeyWrite {
  static_assert(Op::traits.needs_ticket(), "this logged form is for an operation with a ticket");

  Ticket ticket;
  std::shared_ptr<const KeyBatch> keys;

  [[nodiscard]] bool valid() const { return keys->valid(); }

  // What a partition with these of the hashes knows the write by.
  [[nodiscard]] bool by_partition() const { return ticket.kept && keys->id_is_unbound; }
  [[nodiscard]] Ticket ticket_for(Hashes own) const {
    return {bound_to(ticket.id, own), ticket.deadline, true};
  }

  void needs(auto& need) const {
    need.filter(keys->filter.id, Use::bits);
    std::size_t first = 0;
    for (const PartitionSlice& slice : keys->slices) {
      const Hashes own = keys->hashes_of(std::exchange(first, first + slice.keys), slice.keys);
      need.earlier_reply(by_partition() ? ticket_for(own) : ticket,
                         by_partition() ? own : Hashes{keys->hashes}, {keys->filter.id, slice.partition});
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
    auto& partitions = shard.partitions();
    auto attempt = partitions.replies().attempt(ticket, keys->hashes, shard.time(), shard.version());
    bool sealed = false;
    std::size_t end = 0;
    for (const PartitionSlice& slice : keys->slices) {
      const std::size_t first = std::exchange(end, end + slice.keys);
      const Hashes hashes = keys->hashes_of(first, slice.keys);
      const auto answers = std::span{result.answers}.subspan(first, slice.keys);
      if (by_partition())
        attempt = partitions.replies().attempt(ticket_for(hashes), hashes, shard.time(), shard.version());
      attempt.partition = {keys->filter.id, slice.partition};
      attempt.lease = keys->lease.id;
      if (!keys->earlier.empty()) attempt.inherited = std::span{keys->earlier}.subspan(first, slice.keys);
      if (!keys->may_be_new.empty())
        attempt.may_be_new = std::span{keys->may_be_new}.subspan(first, slice.keys);

      const auto& held = *partitions.find(attempt.partition);
      if (held.position >= index) continue;
      result.rebuild = held.rebuild();
      sealed |= held.handover().sealed;
      result.moved |= held.handover().retired;
      if (held.handover().retired) {
        std::ranges::fill(answers, filter::Answer::unsettled);
        if (const auto earlier = held.earlier_answers(attempt, slice.keys))
          std::ranges::copy(*earlier, answers.begin());
      } else if (!held.handover().sealed) {
        partitions.alter(attempt.partition, index, [&](auto& partition) {
          Op::apply(partition, attempt, hashes, answers);
          if constexpr (requires { Op::ends_idleness; }) note_add(partition, shard);
        });
        if (held.handover().lower_half != 0) partitions.note_writes(attempt.partition, hashes);
      }
    }
    if (sealed) return response::Busy{};
    return result;
  }
};

}  // namespace bloomery
