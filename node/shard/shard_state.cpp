#include "node/shard/shard_state.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

constexpr ShardTime sweep_period = 250ms;

bool fits(const Partition& partition, const KeyBatch& keys) {
  return keys.width == partition.goal.kind().hashing().width;
}

}  // namespace

ShardState::ShardState(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Contents contents)
    : shard_(shard),
      shards_(shards),
      contents_(std::move(contents)),
      replies_(budget, shards),
      charge_(budget),
      borrowed_(budget.count_in(MemoryBudget::Tally::borrowed)) {
  for (const auto& [id, partition] : contents_.partitions) enter(id, partition);
  recharge();
}

void ShardState::enter(PartitionId id, const Partition& partition) {
  partition_bytes_ += partition.footprint();
  borrowed_.set(borrowed_bytes() + partition.bloom.borrowed_bytes());
  if (partition.has_replies()) with_replies_.insert(id);
  if (partition.rotation_due()) rotations_.emplace(*partition.rotation_due(), id);
}

void ShardState::leave(PartitionId id, const Partition& partition) {
  partition_bytes_ -= partition.footprint();
  borrowed_.set(borrowed_bytes() - partition.bloom.borrowed_bytes());
  with_replies_.erase(id);
  if (partition.rotation_due()) rotations_.erase({*partition.rotation_due(), id});
}

Response ShardState::apply(const Entry& entry) {
  INVARIANT(entry.position.index == contents_.applied.index + 1 && entry.time >= contents_.time);
  contents_.applied = entry.position;
  contents_.time = entry.time;
  version_ = entry.version;
  contents_.history.include(entry);
  if (entry.time >= swept_at_ + sweep_period) sweep();
  Response response =
      std::visit([this](const auto& command) { return this->run(command); }, command_of(entry));
  recharge();
  return response;
}

const Partition* ShardState::find(PartitionId id) const {
  const auto found = contents_.partitions.find(id);
  if (found != contents_.partitions.end()) return &found->second;
  INVARIANT(knows(id.filter));
  return nullptr;
}

Partition* ShardState::find(PartitionId id) {
  const auto found = contents_.partitions.find(id);
  if (found != contents_.partitions.end()) return &found->second;
  INVARIANT(knows(id.filter));
  return nullptr;
}

bool ShardState::holds(const KeyBatch& keys) const {
  return std::ranges::all_of(keys.slices, [&](const PartitionSlice& slice) {
    const Partition* partition = find({keys.filter.id, slice.partition});
    return partition != nullptr && partition->generation == keys.filter.generation && fits(*partition, keys);
  });
}

filter::Bloom* ShardState::needs_faults(const Entry& entry) {
  const auto* add = std::get_if<command::Add>(&command_of(entry));
  if (add == nullptr) return nullptr;
  for (const PartitionSlice& slice : add->keys->slices) {
    Partition* partition = find({add->keys->filter.id, slice.partition});
    if (partition != nullptr && partition->bloom.needs_faults(slice.keys)) return &partition->bloom;
  }
  return nullptr;
}

Response ShardState::read(const request::ReadPiece& read) const {
  const Partition* partition = find({read.filter.id, read.partition});
  if (partition == nullptr || partition->generation != read.filter.generation) return response::NoPartition{};
  return filter::cut_piece(partition->bloom, read.partition, read.from, read.max_pages);
}

std::optional<std::uint64_t> ShardState::bytes_to_load(const request::LoadPiece& load) const {
  const Partition* partition = find({load.filter.id, load.piece.partition});
  if (partition == nullptr || partition->generation != load.filter.generation || partition->is_stand_in()) {
    return std::nullopt;
  }
  return filter::bytes_to_merge(partition->bloom, load.piece);
}

std::optional<Response> ShardState::obstacle_to_merge(const request::LoadPiece& load) const {
  if (bytes_to_load(load)) return std::nullopt;
  const Partition* partition = find({load.filter.id, load.piece.partition});
  if (partition == nullptr || partition->generation != load.filter.generation) return response::NoPartition{};
  return make_error(
      ErrorCode::incompatible,
      "the filters have grown layers of different sizes, as one did so under a lower --max-memory; "
      "give filters that are to be merged the capacity of their union");
}

Response ShardState::gauge(const request::LoadPiece& load) const {
  if (auto obstacle = obstacle_to_merge(load)) return *std::move(obstacle);
  const Partition& partition = *find({load.filter.id, load.piece.partition});
  if (!partition.goal.kind().can(filter::Capability::merge)) return response::NoPartition{};
  return response::Gain{partition.bloom.layers(), filter::keys_gained(partition.bloom, load.piece)};
}

void ShardState::prefetch(const KeyBatch& keys) const {
  if (keys.slices.empty()) return;
  const PartitionSlice& slice = keys.slices.front();
  const auto found = contents_.partitions.find({keys.filter.id, slice.partition});
  if (found != contents_.partitions.end()) found->second.bloom.prefetch(keys.hashes_of(0, slice.keys));
}

Response ShardState::check(const KeyBatch& keys) const {
  if (!holds(keys)) return response::NoPartition{};
  response::Answers result{std::vector<filter::Answer>(keys.size())};
  std::size_t first = 0;
  for (auto slice = keys.slices.begin(); slice != keys.slices.end(); first += slice->keys, ++slice) {
    if (const auto next = slice + 1; next != keys.slices.end()) {
      find({keys.filter.id, next->partition})
          ->bloom.prefetch(keys.hashes_of(first + slice->keys, next->keys));
    }
    find({keys.filter.id, slice->partition})
        ->bloom.check(keys.hashes_of(first, slice->keys),
                      std::span{result.answers}.subspan(first, slice->keys));
  }
  return result;
}

Response ShardState::measure(const FilterRef& filter) const {
  INVARIANT(knows(filter.id));
  response::Measurement total;
  for (auto next = contents_.partitions.lower_bound({filter.id, 0});
       next != contents_.partitions.end() && next->first.filter == filter.id; ++next) {
    const Partition& partition = next->second;
    if (partition.generation != filter.generation) return response::NoPartition{};
    total.partitions += 1;
    total.revision += partition.position;
    total.count += partition.bloom.count();
    total.bytes += partition.bloom.bytes();
    total.error_rate_sum += partition.bloom.estimated_error_rate();
    const std::vector<filter::LayerState> layers = partition.bloom.newest_layers();
    total.most_layers = std::max(total.most_layers, static_cast<std::uint32_t>(layers.size()));
    for (std::size_t layer = 1; layer < layers.size(); ++layer) {
      total.grown_capacity += layers[layer].geometry.capacity;
    }
  }
  if (total.partitions == 0) return response::NoPartition{};
  return total;
}

template <class Visit>
void ShardState::for_each_missing(const Descriptor& descriptor, Visit visit) const {
  const std::uint32_t first = (shard_ + shards_ - descriptor.first_shard % shards_) % shards_;
  for (std::uint32_t index = first; index < descriptor.goal.partitions; index += shards_) {
    const PartitionId id{descriptor.id, index};
    if (find(id) == nullptr) visit(id);
  }
}

std::uint64_t ShardState::bytes_to_make(const Descriptor& descriptor) const {
  std::uint64_t bytes = 0;
  for_each_missing(descriptor, [&](PartitionId) {
    bytes += Partition::overhead_bytes + descriptor.first_layer.partition_bytes();
  });
  return bytes;
}

bool ShardState::remembers_replies() const {
  return !with_replies_.empty() || contents_.catalog.replies().bytes() > 0;
}

std::optional<ShardTime> ShardState::next_due() const {
  const auto soonest = [](const auto& schedule) {
    return schedule.empty() ? ShardTime::max() : schedule.begin()->first;
  };
  const ShardTime due =
      std::min({soonest(catalog().expiries()), soonest(rotations_), contents_.schedule.next_due()});
  return due == ShardTime::max() ? std::nullopt : std::optional{due};
}

std::uint64_t ShardState::digest() const {
  std::uint64_t digest = catalog().digest() + contents_.cold.digest;
  for (const auto& [id, partition] : contents_.partitions) {
    digest += PartitionSums::of(id, {}, partition.bloom.digest()).digest;
  }
  return digest;
}

ShardState::Changes ShardState::take_changes() {
  tend_replies([this](PartitionId /*id*/, Partition& partition) {
    partition.change_replies([this](PagedReplies& replies) { replies.close_large_pages(replies_.index()); });
  });
  std::erase_if(changes_.changed, [this](PartitionId id) {
    Partition* partition = find(id);
    return partition == nullptr || !std::exchange(partition->changed, false);
  });
  return std::exchange(changes_, {});
}

StoredNote& ShardState::stored_note(PartitionId id) {
  const auto found = contents_.partitions.find(id);
  return found != contents_.partitions.end() ? found->second.stored : notes_of_removed_[id];
}

template <class Change>
void ShardState::alter(PartitionId id, Partition& partition, Change change) {
  if (partition.position >= contents_.applied.index) return;
  partition.position = contents_.applied.index;
  partition_bytes_ -= partition.footprint();
  const std::optional<ShardTime> was_due = partition.rotation_due();
  const std::uint64_t others_borrowed = borrowed_bytes() - partition.bloom.borrowed_bytes();
  change();
  borrowed_.set(others_borrowed + partition.bloom.borrowed_bytes());
  if (partition.rotation_due() != was_due) {
    if (was_due) rotations_.erase({*was_due, id});
    if (partition.rotation_due()) rotations_.emplace(*partition.rotation_due(), id);
  }
  partition_bytes_ += partition.footprint();
  if (!std::exchange(partition.changed, true)) changes_.changed.push_back(id);
}

Response ShardState::run(const command::Pass& /*pass*/) { return response::Success{}; }

template <auto Write>
Response ShardState::write_keys(const Ticket& ticket, const KeyBatch& keys) {
  // In a replay, a partition that is ahead may have a later generation than it had at this entry.
  const auto takes = [&](const PartitionSlice& slice) {
    const Partition* partition = find({keys.filter.id, slice.partition});
    return partition != nullptr && fits(*partition, keys) && !partition->is_stand_in() &&
           (partition->generation == keys.filter.generation ||
            partition->position >= contents_.applied.index);
  };
  if (!std::ranges::all_of(keys.slices, takes)) return response::NoPartition{};
  if (ticket.deadline <= contents_.time) return response::Expired{};
  response::Answers result{std::vector<filter::Answer>(keys.size())};
  Attempt attempt = replies_.attempt(ticket, keys.hashes, contents_.time, version_);
  std::size_t first = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const PartitionId id = attempt.partition = {keys.filter.id, slice.partition};
    Partition& partition = *find(id);
    alter(id, partition, [&] {
      (partition.*Write)(attempt, keys.hashes_of(first, slice.keys),
                         std::span{result.answers}.subspan(first, slice.keys));
      if (partition.has_replies()) with_replies_.insert(id);
    });
    first += slice.keys;
  }
  return result;
}

Response ShardState::run(const command::Add& add) {
  return write_keys<&Partition::add>(add.ticket, *add.keys);
}

Response ShardState::run(const command::Remove& remove) {
  const KeyBatch& keys = *remove.keys;
  const auto counts = [&](const PartitionSlice& slice) {
    const Partition* partition = find({keys.filter.id, slice.partition});
    return partition != nullptr && partition->goal.kind().can(filter::Capability::remove);
  };
  if (!std::ranges::all_of(keys.slices, counts)) return response::NoPartition{};
  return write_keys<&Partition::remove>(remove.ticket, keys);
}

Response ShardState::run(const command::Rotate& rotate) {
  for (const PartitionId id : rotate.partitions) {
    Partition* partition = find(id);
    if (partition == nullptr || partition->is_stand_in()) continue;
    if (partition->rotation_due().value_or(ShardTime::max()) > contents_.time) continue;
    alter(id, *partition, [&] { partition->rotate(contents_.time); });
  }
  return response::Success{};
}

Response ShardState::run(const command::Unite& unite) {
  const auto& [target, piece] = unite.load;
  if (!bytes_to_load(unite.load)) return response::NoPartition{};
  if (unite.ticket.deadline <= contents_.time) return response::Expired{};
  const PartitionId id{target.id, piece.partition};
  Partition& partition = *find(id);
  if (!partition.goal.kind().can(filter::Capability::merge)) return response::NoPartition{};
  bool fitted = true;
  Attempt attempt = replies_.attempt(unite.ticket, {}, contents_.time, version_);
  attempt.partition = id;
  alter(id, partition, [&] {
    fitted = partition.unite(attempt, unite.load.piece);
    with_replies_.insert(id);
  });
  if (fitted) return response::Success{};
  return make_error(ErrorCode::filter_full,
                    "the filter filled up during the merge, and has only some of the other's keys");
}

Response ShardState::run(const command::Grow& grow) {
  for (const command::NewLayers& growth : grow.growths) {
    Partition* partition = find(growth.partition);
    if (partition == nullptr || partition->is_stand_in() ||
        partition->bloom.generation() != growth.generation ||
        partition->bloom.newest_layers().size() != growth.first) {
      continue;
    }
    const auto of_its_type = [&](const auto& layer) { return layer.type == partition->goal.type; };
    if (!partition->goal.kind().can(filter::Capability::grow) ||
        !std::ranges::all_of(growth.layers, of_its_type))
      continue;
    alter(growth.partition, *partition, [&] {
      for (const filter::LayerGeometry& geometry : growth.layers) partition->bloom.add_layer({geometry});
    });
  }
  return response::Success{};
}

Response ShardState::run(const request::MakePartitions& make) {
  if (auto refusal = fenced(make.home, make.stamp)) return *std::move(refusal);
  make_partitions(make.descriptor);
  return response::Success{};
}

Response ShardState::run(const request::RemovePartitions& remove) {
  raise_fence(remove.home, remove.stamp);
  remove_partitions(remove.filter);
  return response::Success{};
}

Response ShardState::run(const request::Digest& /*digest*/) {
  last_digest_ = {contents_.applied.index, digest()};
  return last_digest_;
}

Response ShardState::run(const request::LoadPiece& load) {
  if (!bytes_to_load(load)) return response::NoPartition{};
  const PartitionId id{load.filter.id, load.piece.partition};
  Partition& partition = *find(id);
  alter(id, partition, [&] {
    partition.load(contents_.time, load.piece);
    changes_.loaded_bytes += weight(load.piece);
  });
  return response::Success{};
}

Response ShardState::run(const request::RaiseGeneration& raise) {
  // The filter's next home may drop it, and a late command of this one must not make it again.
  raise_fence(raise.home, raise.stamp);
  INVARIANT(knows(raise.filter.id));
  for (auto next = contents_.partitions.lower_bound({raise.filter.id, 0});
       next != contents_.partitions.end() && next->first.filter == raise.filter.id; ++next) {
    Partition& partition = next->second;
    if (partition.generation >= raise.filter.generation) continue;
    alter(next->first, partition, [&] { partition.generation = raise.filter.generation; });
  }
  return response::Success{};
}

std::optional<Error> ShardState::fenced(ShardId home, LogPosition stamp) const {
  const auto fence = contents_.fences.find(home);
  if (fence == contents_.fences.end() || stamp >= fence->second) return std::nullopt;
  return make_error(ErrorCode::unavailable, "a later command from shard {} came first", home);
}

void ShardState::raise_fence(ShardId home, LogPosition stamp) {
  LogPosition& fence = contents_.fences[home];
  fence = std::max(fence, stamp);
}

void ShardState::make_partitions(const Descriptor& descriptor) {
  for_each_missing(descriptor, [&](PartitionId id) {
    Partition& partition = contents_.partitions[id];
    partition.generation = descriptor.generation;
    partition.goal = descriptor.goal;
    partition.used_at = now_;
    if (auto note = notes_of_removed_.extract(id)) partition.stored = std::move(note.mapped());
    absent_.erase(descriptor.id);
    partition_bytes_ += partition.footprint();
    alter(id, partition, [&] { partition.bloom.start(descriptor.first_layer); });
  });
}

void ShardState::remove_partitions(FilterId filter) {
  INVARIANT(knows(filter));
  auto next = contents_.partitions.lower_bound({filter, 0});
  while (next != contents_.partitions.end() && next->first.filter == filter) {
    leave(next->first, next->second);
    removed_.insert(filter);
    notes_of_removed_[next->first] = std::move(next->second.stored);
    changes_.removed.insert(next->first);
    next = contents_.partitions.erase(next);
  }
}

void ShardState::sweep() {
  swept_at_ = contents_.time;
  catalog().sweep(swept_at_);
  tend_replies([this](PartitionId id, Partition& partition) {
    const std::uint64_t expired_bytes = partition.sweep(swept_at_);
    if (expired_bytes < replies_.index().least_cold_bytes()) return;
    // Only a round erases them, and no write may come to cause one.
    changes_.expired_bytes += expired_bytes;
    if (!std::exchange(partition.changed, true)) changes_.changed.push_back(id);
  });
}

void ShardState::tend_replies(const std::function<void(PartitionId, Partition&)>& change) {
  std::uint64_t releasable_bytes = 0;
  std::erase_if(with_replies_, [&](PartitionId id) {
    Partition& partition = *find(id);
    partition_bytes_ -= partition.footprint();
    change(id, partition);
    partition_bytes_ += partition.footprint();
    releasable_bytes += partition.paged_replies().releasable_bytes(replies_.index());
    return !partition.has_replies();
  });
  replies_.set_releasable(releasable_bytes);
  recharge();
}

}  // namespace bloomery::node
