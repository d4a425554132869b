#include "node/storage/repair/repair_plan.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "common/protocol/partition_map.hpp"

namespace bloomery::node {
namespace {

// The filter that a name leads to once its intent is finished, or given up if that is still possible.
std::optional<Descriptor> settled(const CatalogEntry& entry) {
  if (!entry.intent) return entry.descriptor;
  switch (entry.intent->step) {
    case Step::making:
    case Step::switching:
    case Step::leaving:
    case Step::lent:
    case Step::halving:
    case Step::copying:
    case Step::settling:
      return entry.descriptor;
    case Step::removing:
    case Step::staging:
    case Step::loading:
    case Step::locking:
    case Step::unlocking:
      break;
  }
  return entry.intent->outgoing;
}

checkpoint::Header empty_partition(const Descriptor& filter, PartitionId id, LogIndex position) {
  const auto state = filter::AnyState::start(filter.first_layer);
  return {.id = id,
          .version = {.round = 1, .position = position},
          .generation = filter.generation,
          .goal = filter.goal,
          .layers = state->layers(),
          .digest = state->digest()};
}

}  // namespace

void RepairPlan::add(ShardId shard, const Salvaged& salvaged, const CheckpointEditor& checkpoint) {
  if (salvaged.all_hurt) hurt_shards_.insert(shard);
  hurt_.insert(salvaged.hurt.begin(), salvaged.hurt.end());
  for (const auto& [id, header] : checkpoint.headers()) partitions_[shard].insert(id);
  for (const auto& [name, entry] : checkpoint.catalog_entries()) {
    const std::optional<Descriptor> filter = settled(entry);
    if (!filter) continue;
    // Of two names, the one that it was moving to.
    const bool leaves =
        entry.intent && (entry.intent->step == Step::leaving || entry.intent->step == Step::lent);
    Descriptor& kept = filters_.try_emplace(filter->id, *filter).first->second;
    if (filter->generation > kept.generation || (filter->generation == kept.generation && !leaves))
      kept = *filter;
  }
}

bool RepairPlan::may_lack_keys(const Descriptor& filter) const {
  bool lacks = hurt_.contains(filter.id) || hurt_shards_.contains(home_shard(filter.name, shards_));
  const PartitionMap map{filter, shards_};
  for (std::uint32_t index = 0; index < filter.goal.partitions && !lacks; ++index) {
    const ShardId shard = map.shard_of(index);
    lacks = hurt_shards_.contains(shard) || !partitions_[shard].contains({filter.id, index});
  }
  return lacks;
}

void RepairPlan::carry_out(ShardId shard, CheckpointEditor& checkpoint, UnixTime now) const {
  checkpoint::Summary& summary = checkpoint.summary();
  // They guard against commands that are under way, and would refuse those of a shard whose log went back.
  summary.fences.clear();
  summary.applied.index = std::max<LogIndex>(summary.applied.index, 1);

  for (const auto& [name, entry] : std::map{checkpoint.catalog_entries()}) checkpoint.erase(name);
  for (const PartitionId id : partitions_[shard]) {
    if (!filters_.contains(id.filter)) checkpoint.erase(id);
  }
  for (const auto& [id, filter] : filters_) {
    if (home_shard(filter.name, shards_) == shard) {
      CatalogEntry entry{filter};
      if (may_lack_keys(filter)) entry.descriptor.lost_keys_at = now;
      checkpoint.put(entry);
    }
    const PartitionMap map{filter, shards_};
    for (const std::uint32_t index : map.partitions_in(shard)) {
      const auto stored = checkpoint.headers().find({id, index});
      if (stored == checkpoint.headers().end()) {
        checkpoint.put(empty_partition(filter, {id, index}, summary.applied.index));
      } else if (checkpoint::Header header = stored->second; header.generation != filter.generation) {
        header.generation = filter.generation;
        checkpoint.put(std::move(header));
      }
    }
  }
}

}  // namespace bloomery::node
