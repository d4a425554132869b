#include "node/shard/partitions/partition_table.hpp"

#include <limits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/protocol/partition_map.hpp"

namespace bloomery::node {
namespace {

constexpr std::uint32_t last_index = std::numeric_limits<std::uint32_t>::max();

}  // namespace

PartitionTable::PartitionTable(ShardId shard, std::uint32_t shards, MemoryBudget& budget, PartitionSums cold)
    : shard_(shard),
      shards_(shards),
      budget_(&budget),
      usage_(budget),
      replies_(budget, shards),
      cold_(cold) {}

const Partition* PartitionTable::find(PartitionId id) const {
  const auto found = resident_.find(id);
  if (found != resident_.end()) return &found->second;
  INVARIANT(knows(id.filter));
  return nullptr;
}

Partition* PartitionTable::find(PartitionId id) {
  return const_cast<Partition*>(std::as_const(*this).find(id));  // NOLINT(*-const-cast): this is not const
}

const Partition* PartitionTable::find(const FilterRef& filter, std::uint32_t index) const {
  const Partition* partition = find({filter.id, index});
  return partition != nullptr && partition->generation == filter.generation ? partition : nullptr;
}

std::ranges::subrange<PartitionTable::Map::const_iterator> PartitionTable::of(FilterId filter) const {
  INVARIANT(knows(filter));
  return {resident_.lower_bound({filter, 0}), resident_.upper_bound({filter, last_index})};
}

std::vector<PartitionId> PartitionTable::missing(const Descriptor& filter) const {
  std::vector<PartitionId> ids;
  const PartitionMap map{filter, shards_};
  for (const std::uint32_t index : map.partitions_in(shard_)) {
    if (find({filter.id, index}) == nullptr) ids.push_back({filter.id, index});
  }
  return ids;
}

std::uint64_t PartitionTable::bytes_to_make(const Descriptor& filter) const {
  return missing(filter).size() * bytes_of_new(filter);
}

void PartitionTable::make(const Descriptor& filter, LogIndex index) {
  for (const PartitionId id : missing(filter)) {
    Partition& partition = resident_[id];
    partition.generation = filter.generation;
    partition.goal = filter.goal;
    partition.position = index;
    partition.used_at = now_;
    partition.state = filter::AnyState::start(filter.first_layer);
    if (auto info = info_of_removed_.extract(id)) partition.stored = std::move(info.mapped());
    absent_.erase(filter.id);
    usage_.update(id, {}, Share::of(partition));
    mark_changed(id, partition);
  }
}

void PartitionTable::remove(FilterId filter) {
  erase(filter, [this](PartitionId id, Partition& partition) {
    removed_.insert(id.filter);
    info_of_removed_[id] = std::move(partition.stored);
    changes_.removed.insert(id);
  });
}

void PartitionTable::erase(FilterId filter, const std::function<void(PartitionId, Partition&)>& visit) {
  const auto [first, last] = of(filter);
  for (auto next = first; next != last;) {
    auto node = resident_.extract(next++);
    usage_.update(node.key(), Share::of(node.mapped()), {});
    visit(node.key(), node.mapped());
  }
}

void PartitionTable::mark_changed(PartitionId id, Partition& partition) {
  if (!std::exchange(partition.changed, true)) changes_.changed.push_back(id);
}

void PartitionTable::sweep_replies(ShardTime now) {
  for_each_with_replies([&](PartitionId id, Partition& partition) {
    const std::uint64_t expired_bytes = partition.sweep(now);
    if (expired_bytes < replies_.index().least_cold_bytes()) return;
    // Only a round erases them, and no write may come to cause one.
    changes_.expired_bytes += expired_bytes;
    mark_changed(id, partition);
  });
}

void PartitionTable::for_each_with_replies(const std::function<void(PartitionId, Partition&)>& change) {
  std::uint64_t releasable_bytes = 0;
  for (auto next = usage_.with_replies().begin(); next != usage_.with_replies().end();) {
    const PartitionId id = *next++;  // before the update can erase it
    Partition& partition = resident_.at(id);
    const Share before = Share::of(partition);
    change(id, partition);
    usage_.update(id, before, Share::of(partition));
    releasable_bytes += partition.paged_replies().releasable_bytes(replies_.index());
  }
  replies_.set_releasable(releasable_bytes);
}

std::uint64_t PartitionTable::digest() const {
  std::uint64_t digest = cold_.digest;
  for (const auto& [id, partition] : resident_) {
    digest += PartitionSums::of(id, {}, partition.state->digest()).digest;
  }
  return digest;
}

bool PartitionTable::knows(FilterId filter) const {
  if (cold_.partitions == 0 || removed_.contains(filter) || absent_.contains(filter)) return true;
  const auto first = resident_.lower_bound({filter, 0});
  return first != resident_.end() && first->first.filter == filter;
}

bool PartitionTable::touch(FilterId filter) {
  const auto first = resident_.lower_bound({filter, 0});
  if (first != resident_.end() && first->first.filter == filter) {
    first->second.used_at = now_;
    return true;
  }
  if (const auto absent = absent_.find(filter); absent != absent_.end()) absent->second = now_;
  return knows(filter);
}

void PartitionTable::on_tick(Instant now) {
  now_ = now;
  replies_.on_tick(now);
  std::erase_if(absent_, [now](const auto& filter) { return now - filter.second > absence_memory; });
}

void PartitionTable::admit(FilterId filter, Map stored, const PartitionSums& sums, Schedule& schedule) {
  INVARIANT(!knows(filter));
  if (stored.empty()) absent_[filter] = now_;
  cold_ -= sums;
  for (auto& [id, partition] : stored) {
    partition.used_at = now_;
    if (const auto due = partition.rotation_due()) schedule.erase({*due, filter});
    usage_.update(id, {}, Share::of(partition));
  }
  resident_.merge(stored);
}

void PartitionTable::evict(FilterId filter, Schedule& schedule) {
  INVARIANT(!removed_.contains(filter));
  erase(filter, [&](PartitionId id, const Partition& partition) {
    INVARIANT(!partition.changed && !partition.is_stub());
    cold_ += PartitionSums::of(id, partition.state->layers(), partition.state->digest());
    if (const auto due = partition.rotation_due()) schedule.add({*due, filter});
  });
}

void PartitionTable::withdraw(FilterId filter, const PartitionSums& sums, Schedule& schedule) {
  if (!of(filter).empty()) cold_ += sums;
  erase(filter, [&](PartitionId /*id*/, const Partition& partition) {
    INVARIANT(!partition.changed && partition.is_stub());
    if (const auto due = partition.rotation_due()) schedule.add({*due, filter});
  });
}

std::vector<EvictionCandidate> PartitionTable::sample(std::size_t count) {
  std::vector<EvictionCandidate> sample;
  auto next = resident_.upper_bound({last_sampled_, last_index});
  for (std::size_t seen = 0; sample.size() < count && seen < resident_.size();) {
    if (next == resident_.end()) next = resident_.begin();
    const FilterId filter = last_sampled_ = next->first.filter;
    EvictionCandidate found{
        .key = filter, .used_at = next->second.used_at, .changed = removed_.contains(filter)};
    for (; next != resident_.end() && next->first.filter == filter; ++next, ++seen) {
      const Partition& partition = next->second;
      found.bytes += partition.footprint();
      found.borrowed |= usage_.borrowed_bytes() > 0 && partition.state->borrowed_bytes() > 0;
      found.changed |= partition.changed;
    }
    sample.push_back(std::move(found));
  }
  return sample;
}

PartitionTable::Changes PartitionTable::take_changes() {
  for_each_with_replies([this](PartitionId /*id*/, Partition& partition) {
    partition.change_replies([this](PagedReplies& replies) { replies.close_large_pages(replies_.index()); });
  });
  std::erase_if(changes_.changed, [this](PartitionId id) {
    Partition* partition = find(id);
    return partition == nullptr || !std::exchange(partition->changed, false);
  });
  return std::exchange(changes_, {});
}

CheckpointInfo& PartitionTable::checkpoint_info(PartitionId id) {
  const auto found = resident_.find(id);
  return found != resident_.end() ? found->second.stored : info_of_removed_[id];
}

void PartitionTable::on_saved() {
  for_each_with_replies([this](PartitionId /*id*/, Partition& partition) {
    partition.change_replies(
        [this](PagedReplies& replies) { replies.release_stored_pages(replies_.index()); });
  });
  std::erase_if(removed_, [this](FilterId filter) {
    const auto again = changes_.removed.lower_bound({filter, 0});
    return again == changes_.removed.end() || again->filter != filter;
  });
  std::erase_if(info_of_removed_, [](const auto& info) { return !info.second; });
}

}  // namespace bloomery::node
