#pragma once

#include "common/protocol/ops/drop.hpp"

// What a leader logs as time passes, without a request.
namespace bloomery::command {

// Opens an epoch, or lets time pass.
struct NoOp {
  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Response apply(auto& /*shard*/) { return response::Success{}; }
};

// Drops the filter, or ends its rebuild, if that is due by this entry's time.
struct Expire {
  std::string name;

  static bool valid() { return true; }
  void needs(auto& need) const { need.name_to_drop(name); }

  Response apply(auto& shard) const {
    const auto entry = shard.catalog().entry(name);
    if (!entry || entry->ends().value_or(ShardTime::max()) > shard.time()) return response::Success{};
    Descriptor filter = entry->descriptor;
    const bool expired = filter.expiry && filter.expiry->due() <= shard.time();
    if (expired || !filter.rebuild || filter.lives_by_lease()) return request::Drop{name}.apply(shard, {});
    filter.rebuild->end("its loader was silent for ten minutes");
    filter.rebuild->lease_end.reset();
    shard.catalog().put({std::move(filter)});
    return response::Success{};
  }
};

// Rotates those that are due by this entry's time (R3).
struct Rotate {
  std::vector<PartitionId> partitions;
  std::optional<filter::LayerGeometry> smaller;  // for a lone partition that has no memory for a larger size

  [[nodiscard]] bool valid() const { return !smaller || smaller->valid(); }
  void needs(auto& need) const {
    for (const PartitionId id : partitions) need.filter(id.filter, Use::bits);
  }

  Response apply(auto& shard) const {
    for (const PartitionId id : partitions) {
      const auto* partition = shard.partitions().find(id);
      if (partition == nullptr || !partition->has_bits()) continue;
      if (partition->rotation_due().value_or(ShardTime::max()) > shard.time()) continue;
      if (smaller && smaller->kind_id != partition->goal.kind_id) continue;
      shard.partitions().alter(id, shard.applied().index,
                               [&](auto& due) { due.rotate(shard.time(), smaller); });
    }
    return response::Success{};
  }
};

}  // namespace bloomery::command
