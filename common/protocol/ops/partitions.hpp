#pragma once

#include "common/protocol/operation.hpp"

// From a home shard's leader to the shards of a filter's partitions. It stamps them with its position (R5).
namespace bloomery::request {

struct MakePartitions {
  Descriptor descriptor;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  [[nodiscard]] bool valid() const { return descriptor.valid(); }
  void needs(auto& need) const { need.filter(descriptor.id, Use::layers); }

  Outcome serve(auto& leader) const {
    const std::uint64_t bytes = leader.shard().partitions().bytes_to_make(descriptor);
    if (bytes == 0) return Reply{};
    return leader.propose(*this, bytes, descriptor);
  }

  Response apply(auto& shard) const {
    if (auto refusal = shard.fences().check(home, stamp)) return *std::move(refusal);
    shard.partitions().make(descriptor, shard.applied().index);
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
      shard.partitions().alter(id, shard.applied().index,
                               [&](auto& raised) { raised.generation = filter.generation; });
    }
    return Reply{};
  }
};

}  // namespace bloomery::request
