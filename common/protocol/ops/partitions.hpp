#pragma once

#include "common/protocol/intent.hpp"
#include "common/protocol/operation.hpp"
#include "common/protocol/settings_change.hpp"

// From a home shard's leader to the shards of a filter's partitions. It stamps them with its position (R5).
namespace bloomery::request {

// Makes the shard match the descriptor, as PartitionTable::match() does.
struct MakePartitions {
  Descriptor descriptor;
  ShardId home = 0;
  LogPosition stamp;
  bool only_last_split = false;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  [[nodiscard]] bool valid() const { return descriptor.valid(); }

  // That step may not fail, so it is logged even for a filter that no longer fits in memory.
  [[nodiscard]] bool only_settles() const { return only_last_split && !descriptor.is_splitting(); }
  void needs(auto& need) const {
    need.filter(descriptor.id, only_settles() ? Use::when_applied : Use::layers);
  }

  Outcome serve(auto& leader) const {
    if (only_settles()) return leader.propose(*this);
    const auto& partitions = leader.shard().partitions();
    const std::uint64_t bytes = partitions.bytes_to_make(descriptor, only_last_split);
    if (bytes > 0) return leader.propose(*this, bytes, descriptor);
    const bool untouched = std::ranges::all_of(partitions.of(descriptor.id), [this](const auto& held) {
      return held.first.index < descriptor.goal.partitions && held.second.handover() == Handover{};
    });
    if (descriptor.splits.empty() && untouched) return Reply{};
    return leader.propose(*this);
  }

  Response apply(auto& shard) const {
    if (auto refusal = shard.fences().check(home, stamp)) return *std::move(refusal);
    if (!descriptor.splits.empty()) shard.fences().raise(home, stamp);
    shard.partitions().match(descriptor, only_last_split, shard.applied().index);
    return Reply{};
  }
};

struct RemovePartitions {
  FilterId filter = 0;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.filter(filter, Use::drop); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    shard.fences().raise(home, stamp);
    shard.partitions().remove(filter);
    return Reply{};
  }
};

struct RaiseGeneration {
  FilterRef filter;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.filter(filter.id, Use::when_applied); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    // The filter's next home may drop it, and a late command of this one must not make it again.
    shard.fences().raise(home, stamp);
    for (const auto& [id, partition] : shard.partitions().of(filter.id)) {
      if (partition.generation >= filter.generation) continue;
      shard.partitions().alter(id, shard.applied().index, [&](auto& raised) {
        raised.generation = filter.generation;
        raised.set_rebuild(0);  // every router must look it up now
      });
    }
    return Reply{};
  }
};

// Gives a rolling filter's partitions other settings. It raises their generation too, so that no router goes
// on by the old ones (R4).
struct ChangeGoal {
  FilterRef filter;
  filter::Goal goal;
  filter::LayerGeometry first_layer;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  [[nodiscard]] bool valid() const { return Resize{filter, goal, first_layer}.valid(); }
  void needs(auto& need) const { need.filter(filter.id, Use::when_applied); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    if (auto refusal = shard.fences().check(home, stamp)) return *std::move(refusal);
    shard.fences().raise(home, stamp);
    for (const auto& [id, partition] : shard.partitions().of(filter.id)) {
      if (partition.goal.kind_id != goal.kind_id) continue;
      shard.partitions().alter(id, shard.applied().index, [&](auto& changed) {
        changed.generation = std::max(changed.generation, filter.generation);
        if (changed.has_bits()) changed.change_goal(shard.time(), goal, first_layer);
      });
    }
    return Reply{};
  }
};

}  // namespace bloomery::request
