#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "node/storage/salvage/checkpoint_editor.hpp"
#include "node/storage/salvage/salvage.hpp"

namespace bloomery::node {

// Makes the salvaged shards of `serve` agree with each other. Each may have lost another part of a create, a
// drop, an import or a replace, so all that are unfinished are settled: every listed filter gets all its
// partitions and one name, and no other partition stays.
class RepairPlan {
 public:
  explicit RepairPlan(std::uint32_t shards) : shards_(shards), partitions_(shards) {}

  // For each shard, before the rest.
  void add(ShardId shard, const Salvaged& salvaged, const CheckpointEditor& checkpoint);

  [[nodiscard]] const std::map<FilterId, Descriptor>& filters() const { return filters_; }
  [[nodiscard]] bool may_lack_keys(const Descriptor& filter) const;

  void carry_out(ShardId shard, CheckpointEditor& checkpoint, UnixTime now) const;

 private:
  std::uint32_t shards_;
  std::map<FilterId, Descriptor> filters_;
  std::set<FilterId> hurt_;
  std::set<ShardId> hurt_shards_;
  std::vector<std::set<PartitionId>> partitions_;
};

}  // namespace bloomery::node
