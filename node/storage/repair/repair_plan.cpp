#include "node/storage/repair/repair_plan.hpp"

#include <algorithm>
#include <optional>
#include <utility>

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
    case Step::marking:
    case Step::sealing:
    case Step::unsealing:
    case Step::resizing:
      return entry.descriptor;
    case Step::removing:
    case Step::staging:
    case Step::loading:
    case Step::locking:
    case Step::unlocking:
    case Step::reserved:
      break;
  }
  return entry.intent->outgoing;
}

checkpoint::Header empty_partition(const Descriptor& filter, PartitionId id, filter::Span span,
                                   LogIndex position) {
  const auto state = filter::AnyState::start(filter.first_layer.over(span));
  return {.id = id,
          .version = {.round = 1, .position = position},
          .generation = filter.generation,
          .goal = filter.goal,
          .layers = state->layers(),
          .digest = state->digest()};
}

// As request::MakePartitions does in a shard that runs. No split is under way.
void match_partitions(const Descriptor& filter, const PartitionMap& map, ShardId shard,
                      CheckpointEditor& checkpoint) {
  const auto& headers = checkpoint.headers();
  for (auto next = headers.lower_bound({filter.id, 0});
       next != headers.end() && next->first.filter == filter.id;) {
    checkpoint::Header header = (next++)->second;
    const PartitionId id = header.id;
    const bool answers = map.tree().answers(id.index);
    // The first two are from splits that the catalog has lost, and will number anew.
    if (id.index >= map.tree().numbers() || map.shard_of(id.index) != shard ||
        (answers && header.handover.retired)) {
      checkpoint.erase(id);
    } else if (header.generation != filter.generation || header.handover != Handover{.retired = !answers}) {
      header.generation = filter.generation;
      header.handover = {};
      answers ? checkpoint.put(std::move(header)) : checkpoint.retire(std::move(header));
    }
  }
  for (const std::uint32_t number : map.partitions_in(shard)) {
    if (headers.contains({filter.id, number})) continue;
    checkpoint.put(empty_partition(filter, {filter.id, number}, map.tree().place_of(number).span,
                                   checkpoint.summary().applied.index));
  }
}

}  // namespace

void RepairPlan::add(ShardId shard, const Salvaged& salvaged, const CheckpointEditor& checkpoint) {
  if (salvaged.all_hurt) hurt_shards_.insert(shard);
  hurt_.insert(salvaged.hurt.begin(), salvaged.hurt.end());
  for (const auto& [id, header] : checkpoint.headers()) partitions_[shard][id] = header.handover;
  for (const auto& [name, entry] : checkpoint.catalog_entries()) {
    if (entry.intent && entry.intent->step == Step::reserved) reserved_.push_back(entry.descriptor);
    const std::optional<Descriptor> filter = settled(entry);
    // A repair ends every rebuild.
    if (!filter || is_hidden(name)) continue;
    // Of two names, the one that it was moving to.
    const bool leaves =
        entry.intent && (entry.intent->step == Step::leaving || entry.intent->step == Step::lent);
    Descriptor& kept = filters_.try_emplace(filter->id, *filter).first->second;
    if (filter->generation > kept.generation || (filter->generation == kept.generation && !leaves))
      kept = *filter;
  }
}

std::optional<Handover> RepairPlan::find(const PartitionMap& map, PartitionId id) const {
  const auto& stored = partitions_[map.shard_of(id.index)];
  const auto found = stored.find(id);
  return found != stored.end() ? std::optional{found->second} : std::nullopt;
}

void RepairPlan::end_splits() {
  // Unless its former name still has it, it was on its way there.
  for (const Descriptor& kept : reserved_) filters_.try_emplace(kept.id, kept);
  for (auto& [id, filter] : filters_) {
    if (!filter.is_splitting()) continue;
    Split& split = filter.splits.back();
    // A parent is retired only once its halves have all its keys, so then the catalog has lost the ending.
    const bool done = find({filter, shards_}, {id, split.parent}).value_or(Handover{}).retired;
    split.status = done ? Split::Status::done : Split::Status::abandoned;
  }
}

bool RepairPlan::may_lack_keys(const Descriptor& filter) const {
  const PartitionMap map{filter, shards_};
  const auto is_hurt = [this](ShardId shard) { return hurt_shards_.contains(shard); };
  const auto lacks_bits = [&](std::uint32_t number) {
    const std::optional<Handover> stored = find(map, {filter.id, number});
    return !stored || stored->retired;
  };
  return hurt_.contains(filter.id) || is_hurt(home_shard(filter.name, shards_)) ||
         std::ranges::any_of(map.shards_ever(), is_hurt) || std::ranges::any_of(map.partitions(), lacks_bits);
}

void RepairPlan::carry_out(ShardId shard, CheckpointEditor& checkpoint, UnixTime now) const {
  checkpoint::Summary& summary = checkpoint.summary();
  // They guard against commands that are under way, and would refuse those of a shard whose log went back.
  summary.fences.clear();
  summary.applied.index = std::max<LogIndex>(summary.applied.index, 1);

  for (const auto& [name, entry] : std::map{checkpoint.catalog_entries()}) checkpoint.erase(name);
  for (const auto& [id, handover] : partitions_[shard]) {
    if (!filters_.contains(id.filter)) checkpoint.erase(id);
  }
  for (const auto& [id, filter] : filters_) {
    if (home_shard(filter.name, shards_) == shard) {
      CatalogEntry entry{filter};
      if (may_lack_keys(filter)) entry.descriptor.lost_keys_at = now;
      entry.descriptor.count_idle_from(summary.time);
      if (entry.descriptor.rebuild) entry.descriptor.rebuild->end(lost_during_rebuild);
      checkpoint.put(entry);
    }
    match_partitions(filter, {filter, shards_}, shard, checkpoint);
  }
}

}  // namespace bloomery::node
