#include "node/shard/partitions/partition_table.hpp"

#include <limits>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/protocol/partition_map.hpp"

namespace bloomery::node {
namespace {

constexpr std::uint32_t last_index = std::numeric_limits<std::uint32_t>::max();

// The partitions that a descriptor wants in a shard.
std::map<std::uint32_t, filter::Span> wanted_in(ShardId shard, std::uint32_t shards, const Descriptor& filter,
                                                bool only_halves) {
  const PartitionMap map{filter, shards};
  std::map<std::uint32_t, filter::Span> wanted;
  for (const std::uint32_t number : only_halves ? std::span<const std::uint32_t>{} : map.partitions_in(shard))
    wanted[number] = map.tree().place_of(number).span;
  for (unsigned upper = 0; filter.is_splitting() && upper < 2; ++upper) {
    const std::uint32_t half = map.tree().numbers() - 2 + upper;
    if (map.shard_of(half) == shard)
      wanted[half] = map.tree().place_of(filter.splits.back().parent).span.half(upper);
  }
  return wanted;
}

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

// One that is retired by now was wanted again only if a loss took its halves.
bool PartitionTable::lacks(PartitionId id, LogIndex index) const {
  const Partition* partition = find(id);
  return partition == nullptr || (partition->handover().retired && partition->position < index);
}

std::uint64_t PartitionTable::bytes_to_make(const Descriptor& filter, bool only_last_split) const {
  std::uint64_t bytes = 0;
  for (const auto& [number, span] : wanted_in(shard_, shards_, filter, only_last_split)) {
    if (lacks({filter.id, number}, UINT64_MAX)) bytes += bytes_of_new(filter.first_layer.over(span));
  }
  return bytes;
}

void PartitionTable::match(const Descriptor& filter, bool only_last_split, LogIndex index) {
  const auto wanted = wanted_in(shard_, shards_, filter, only_last_split);
  for (const auto& [number, span] : wanted) {
    if (lacks({filter.id, number}, index)) make(filter, {filter.id, number}, span, index);
  }
  if (only_last_split && filter.is_splitting()) return;
  const filter::PartitionTree tree{filter.goal.partitions, filter.split_parents()};
  const std::uint32_t last_parent = filter.splits.empty() ? last_index : filter.splits.back().parent;
  for (const auto& [id, partition] : of(filter.id)) {
    const bool is_last_half = id.index + 2 >= tree.numbers() && id.index < tree.numbers();
    if (only_last_split && id.index != last_parent && !is_last_half) continue;
    if (filter.is_splitting() && id.index == last_parent) continue;
    const Handover handover{.retired = !tree.answers(id.index) && !wanted.contains(id.index)};
    if (partition.handover() == handover || partition.handover().retired) continue;
    alter(id, index, [&handover](Partition& changed) { changed.set_handover(handover); });
  }
}

void PartitionTable::make(const Descriptor& filter, PartitionId id, filter::Span span, LogIndex index) {
  if (auto retired = resident_.extract(id)) {
    usage_.update(id, Share::of(retired.mapped()), {});
    note_removed(id, retired.mapped());
  }
  Partition& partition = resident_[id];
  partition.generation = filter.generation;
  partition.goal = filter.goal;
  partition.position = index;
  partition.used_at = now_;
  partition.set_rebuild(filter.rebuild_mark());
  partition.state = filter::AnyState::start(filter.first_layer.over(span));
  if (auto info = info_of_removed_.extract(id)) partition.stored = std::move(info.mapped());
  checks_.on_made(id, partition);
  absent_.erase(filter.id);
  usage_.update(id, {}, Share::of(partition));
  mark_changed(id, partition);
}

bool PartitionTable::make_loaded(const Descriptor& filter, std::span<const filter::Piece> pieces,
                                 ShardTime now, LogIndex index) {
  const PartitionId id{filter.id, 0};
  // Its checkpoint has this entry already.
  if (!lacks(id, index)) return true;
  make(filter, id, {}, index);
  Partition& partition = resident_.at(id);
  const Share before = Share::of(partition);
  bool fits = true;
  for (const filter::Piece& piece : pieces) {
    fits = fits && partition.state->bytes_to_load(piece).has_value();
    if (fits) partition.load(now, piece);
  }
  usage_.update(id, before, Share::of(partition));
  if (!fits) remove(filter.id);
  return fits;
}

std::shared_ptr<std::vector<filter::KeyHash>> PartitionTable::record_writes(PartitionId id) {
  std::erase_if(recorders_, [](const auto& recorder) { return recorder.second.expired(); });
  auto written = std::make_shared<std::vector<filter::KeyHash>>();
  recorders_.emplace(id, written);
  return written;
}

void PartitionTable::note_writes(PartitionId id, std::span<const filter::KeyHash> hashes) {
  for (auto [next, end] = recorders_.equal_range(id); next != end; ++next) {
    if (const auto written = next->second.lock())
      written->insert(written->end(), hashes.begin(), hashes.end());
  }
}

void PartitionTable::remove(FilterId filter) {
  erase(filter, [this](PartitionId id, Partition& partition) { note_removed(id, partition); });
}

void PartitionTable::note_removed(PartitionId id, Partition& partition) {
  removed_.insert(id.filter);
  info_of_removed_[id] = std::move(partition.stored);
  changes_.removed.insert(id);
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

void PartitionTable::sweep(ShardTime now) {
  for_each_swept([&](PartitionId id, Partition& partition) {
    const std::uint64_t expired_bytes = partition.sweep(now);
    if (expired_bytes < replies_.index().least_cold_bytes()) return;
    // Only a round erases them, and no write may come to cause one.
    changes_.expired_bytes += expired_bytes;
    mark_changed(id, partition);
  });
}

void PartitionTable::for_each_swept(const std::function<void(PartitionId, Partition&)>& change) {
  std::uint64_t releasable_bytes = 0;
  for (auto next = usage_.swept().begin(); next != usage_.swept().end();) {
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

bool PartitionTable::prepare_digest(std::uint64_t max_bytes) {
  if (!digest_pass_) digest_pass_.emplace(cold_.digest);
  return digest_pass_->advance(resident_, max_bytes);
}

std::uint64_t PartitionTable::take_digest() {
  DigestPass pass = std::exchange(digest_pass_, std::nullopt).value_or(DigestPass{cold_.digest});
  pass.advance(resident_, UINT64_MAX);
  return pass.digest();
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
    first->second.unused = false;
    return true;
  }
  if (const auto absent = absent_.find(filter); absent != absent_.end()) absent->second = now_;
  return knows(filter);
}

void PartitionTable::note_scanned(FilterId filter) {
  if (Partition* partition = find({filter, 0}); partition != nullptr && partition->unused)
    partition->used_at = {};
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
  if (digest_pass_) digest_pass_->on_admitted(filter, sums.digest);
  for (auto& [id, partition] : stored) {
    partition.used_at = now_;
    partition.unused = true;
    if (const auto due = partition.rotation_due()) schedule.erase({*due, filter});
    usage_.update(id, {}, Share::of(partition));
  }
  resident_.merge(stored);
}

void PartitionTable::evict(FilterId filter, Schedule& schedule) {
  INVARIANT(!removed_.contains(filter));
  erase(filter, [&](PartitionId id, const Partition& partition) {
    INVARIANT(!partition.changed && !partition.is_stub());
    checks_.on_evicted(id, partition);
    const auto sums =
        PartitionSums::of(id, partition.goal, partition.state->layers(), partition.state->digest());
    cold_ += sums;
    if (digest_pass_) digest_pass_->on_evicted(id, sums.digest);
    if (const auto due = partition.rotation_due()) schedule.add({*due, filter});
  });
}

void PartitionTable::withdraw(FilterId filter, const PartitionSums& sums, Schedule& schedule) {
  if (!of(filter).empty()) cold_ += sums;
  erase(filter, [&](PartitionId /*id*/, const Partition& partition) {
    INVARIANT(!partition.changed && !partition.has_bits());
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
  for_each_swept([this](PartitionId /*id*/, Partition& partition) {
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
  for_each_swept([this](PartitionId /*id*/, Partition& partition) {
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
