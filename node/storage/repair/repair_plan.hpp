#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/protocol/partition_map.hpp"
#include "node/storage/salvage/checkpoint_editor.hpp"
#include "node/storage/salvage/salvage.hpp"

namespace bloomery::node {

// Makes the salvaged shards of `serve` agree with each other. Each may have lost another part of a create, a
// drop, an import, a replace or a split, so all that are unfinished are settled: every listed filter gets one
// name and all its partitions, those that it no longer needs are retired, and no other partition stays.
class RepairPlan {
 public:
  explicit RepairPlan(std::uint32_t shards) : shards_(shards), partitions_(shards) {}

  // These come before the rest: the first for each shard, and then the second.
  void add(ShardId shard, const Salvaged& salvaged, const CheckpointEditor& checkpoint);
  void end_splits();

  [[nodiscard]] const std::map<FilterId, Descriptor>& filters() const { return filters_; }
  [[nodiscard]] bool may_lack_keys(const Descriptor& filter) const;

  void carry_out(ShardId shard, CheckpointEditor& checkpoint, UnixTime now) const;

 private:
  [[nodiscard]] std::optional<Handover> find(const PartitionMap& map, PartitionId id) const;

  std::uint32_t shards_;
  std::map<FilterId, Descriptor> filters_;
  std::vector<Descriptor> reserved_;  // under names that a commit had locked for them
  std::set<FilterId> hurt_;
  std::set<ShardId> hurt_shards_;
  std::vector<std::map<PartitionId, Handover>> partitions_;  // by shard
};

}  // namespace bloomery::node
