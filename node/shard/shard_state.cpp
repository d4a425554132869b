#include "node/shard/shard_state.hpp"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "common/base/codec.hpp"
#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

constexpr ShardTime sweep_period = 250ms;

std::uint64_t footprint(const Partition& partition) {
  return Partition::overhead_bytes + partition.bloom.bytes() + partition.replies.bytes();
}

}  // namespace

ShardState::ShardState(ShardId shard, std::uint32_t shards, MemoryBudget& budget, Contents contents)
    : shard_(shard), shards_(shards), contents_(std::move(contents)), charge_(budget) {
  for (const auto& [id, partition] : contents_.partitions) {
    partition_bytes_ += footprint(partition);
    if (partition.replies.bytes() > 0) with_replies_.insert(id);
  }
  charge_.set(partition_bytes_ + contents_.catalog.bytes());
}

Response ShardState::apply(const Entry& entry) {
  INVARIANT(entry.position.index == contents_.applied.index + 1 && entry.time >= contents_.time);
  contents_.applied = entry.position;
  contents_.time = entry.time;
  if (entry.time >= swept_at_ + sweep_period) sweep();
  Response response = std::visit([this](const auto& command) { return this->run(command); }, entry.command);
  charge_.set(partition_bytes_ + contents_.catalog.bytes());
  return response;
}

const Partition* ShardState::find(PartitionId id) const {
  const auto found = contents_.partitions.find(id);
  return found == contents_.partitions.end() ? nullptr : &found->second;
}

Partition* ShardState::find(PartitionId id) {
  const auto found = contents_.partitions.find(id);
  return found == contents_.partitions.end() ? nullptr : &found->second;
}

bool ShardState::holds(const KeyBatch& keys) const {
  return std::ranges::all_of(keys.slices, [&](const PartitionSlice& slice) {
    const Partition* partition = find({keys.filter.id, slice.partition});
    return partition != nullptr && partition->generation == keys.filter.generation;
  });
}

Response ShardState::read(const request::ReadPiece& read) const {
  const Partition* partition = find({read.filter.id, read.partition});
  if (partition == nullptr || partition->generation != read.filter.generation) return response::NoPartition{};
  return filter::cut_piece(partition->bloom, read.partition, read.from, read.max_pages);
}

std::optional<std::uint64_t> ShardState::bytes_to_load(const request::LoadPiece& load) const {
  const Partition* partition = find({load.filter.id, load.piece.partition});
  // One with no layers is a stand-in, during a replay, for one that a later entry removes.
  if (partition == nullptr || partition->generation != load.filter.generation ||
      partition->bloom.bytes() == 0) {
    return std::nullopt;
  }
  return filter::bytes_to_merge(partition->bloom, load.piece);
}

Response ShardState::check(const KeyBatch& keys) const {
  if (!holds(keys)) return response::NoPartition{};
  response::Answers result{std::vector<filter::Answer>(keys.hashes.size())};
  const std::span hashes{keys.hashes};
  std::size_t first = 0;
  for (auto slice = keys.slices.begin(); slice != keys.slices.end(); first += slice->keys, ++slice) {
    if (const auto next = slice + 1; next != keys.slices.end()) {
      find({keys.filter.id, next->partition})
          ->bloom.prefetch(hashes.subspan(first + slice->keys, next->keys));
    }
    find({keys.filter.id, slice->partition})
        ->bloom.check(hashes.subspan(first, slice->keys),
                      std::span{result.answers}.subspan(first, slice->keys));
  }
  return result;
}

Response ShardState::measure(const FilterRef& filter) const {
  response::Measurement total;
  for (auto next = contents_.partitions.lower_bound({filter.id, 0});
       next != contents_.partitions.end() && next->first.filter == filter.id; ++next) {
    const Partition& partition = next->second;
    if (partition.generation != filter.generation) return response::NoPartition{};
    total.partitions += 1;
    total.count += partition.count();
    total.bytes += partition.bloom.bytes();
    total.error_rate_sum += partition.estimated_error_rate();
    const std::vector<filter::LayerState> layers = partition.bloom.layers();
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
  for_each_missing(descriptor,
                   [&](PartitionId) { bytes += Partition::overhead_bytes + descriptor.first_layer.bytes(); });
  return bytes;
}

bool ShardState::remembers_replies() const {
  return !with_replies_.empty() || contents_.catalog.replies().bytes() > 0;
}

std::optional<ShardTime> ShardState::next_due() const {
  if (catalog().expiries().empty()) return std::nullopt;
  return catalog().expiries().begin()->first;
}

std::uint64_t ShardState::digest() const {
  std::uint64_t digest = 0;
  const auto mix = [&digest](const auto& value) {
    const std::string bytes = codec::encode(value);
    digest = XXH3_64bits_withSeed(bytes.data(), bytes.size(), digest);
  };
  for (const auto& listing : contents_.catalog.listings()) mix(listing);
  for (const auto& [id, partition] : contents_.partitions) mix(std::pair{id, partition.bloom.digest()});
  return digest;
}

ShardState::Changes ShardState::take_changes() { return std::exchange(changes_, {}); }

template <class Change>
void ShardState::alter(PartitionId id, Partition& partition, Change change) {
  if (partition.position >= contents_.applied.index) return;
  partition.position = contents_.applied.index;
  partition_bytes_ -= footprint(partition);
  change();
  partition_bytes_ += footprint(partition);
  changes_.changed.insert(id);
}

Response ShardState::run(const command::Pass& /*pass*/) { return response::Success{}; }

Response ShardState::run(const command::Add& add) {
  const KeyBatch& keys = *add.keys;
  // In a replay, a partition that is ahead may have a later generation than it had at this entry.
  const auto takes = [&](const PartitionSlice& slice) {
    const Partition* partition = find({keys.filter.id, slice.partition});
    return partition != nullptr && (partition->generation == keys.filter.generation ||
                                    partition->position >= contents_.applied.index);
  };
  if (!std::ranges::all_of(keys.slices, takes)) return response::NoPartition{};
  if (add.ticket.deadline <= contents_.time) return response::Expired{};
  response::Answers result{std::vector<filter::Answer>(keys.hashes.size())};
  std::size_t first = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const PartitionId id{keys.filter.id, slice.partition};
    Partition& partition = *find(id);
    alter(id, partition, [&] {
      partition.add(add.ticket, contents_.time, std::span{keys.hashes}.subspan(first, slice.keys),
                    std::span{result.answers}.subspan(first, slice.keys));
      with_replies_.insert(id);
    });
    first += slice.keys;
  }
  return result;
}

Response ShardState::run(const command::Grow& grow) {
  for (const command::NewLayers& growth : grow.growths) {
    Partition* partition = find(growth.partition);
    if (partition == nullptr || partition->bloom.layers().size() != growth.first) continue;
    alter(growth.partition, *partition, [&] {
      for (const filter::LayerGeometry& geometry : growth.layers) partition->bloom.add_layer({geometry});
    });
  }
  return response::Success{};
}

Response ShardState::run(const command::Create& create) {
  if (auto foreseen = catalog().foresee(create, contents_.time)) return *std::move(foreseen);
  if (create.descriptor.goal.partitions == 1) make_partitions(create.descriptor);
  return remembering(create.ticket, catalog().create(create, contents_.applied.index, contents_.time));
}

Response ShardState::run(const command::Drop& drop) {
  if (auto foreseen = catalog().foresee(drop, contents_.time)) return *std::move(foreseen);
  return remembering(drop.ticket, this->drop(drop.target.name, drop.ticket));
}

Response ShardState::run(const command::SetExpiry& set) {
  if (auto foreseen = catalog().foresee(set, contents_.time)) return *std::move(foreseen);
  const request::SetExpiry& target = set.target;
  const bool overdue = target.change.at && target.left <= Duration{};
  return remembering(set.ticket,
                     overdue ? drop(target.name, set.ticket) : catalog().set_expiry(target, contents_.time));
}

Response ShardState::run(const command::Expire& expire) {
  if (!catalog().has_expired(expire.name, contents_.time)) return response::Success{};
  return drop(expire.name, {});
}

Response ShardState::drop(const std::string& name, const Ticket& ticket) {
  const Descriptor& descriptor = *catalog().find(name);
  const bool local = descriptor.goal.partitions == 1 && descriptor.first_shard == shard_;
  if (local) remove_partitions(descriptor.id);
  return catalog().drop(name, ticket, contents_.applied.index, local);
}

Response ShardState::run(const command::Conclude& outcome) {
  catalog().conclude(outcome, contents_.applied.index);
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
    filter::merge_piece(partition.bloom, load.piece);
    changes_.loaded_bytes += weight(load.piece);
  });
  return response::Success{};
}

Response ShardState::run(const command::BeginImport& begin) {
  if (auto foreseen = catalog().foresee(begin, contents_.time)) return *std::move(foreseen);
  return catalog().begin_import(begin, contents_.applied.index);
}

Response ShardState::run(const command::EndImport& end) {
  if (auto foreseen = catalog().foresee(end, contents_.time)) return *std::move(foreseen);
  return remembering(end.ticket, catalog().end_import(end, contents_.applied.index));
}

Response ShardState::run(const command::Replace& replace) {
  if (auto foreseen = catalog().foresee(replace, contents_.time)) return *std::move(foreseen);
  return catalog().replace(replace, {shard_, contents_.applied.index}, contents_.time);
}

Response ShardState::run(const request::ClaimName& claim) {
  if (auto foreseen = catalog().foresee(claim)) return *std::move(foreseen);
  if (auto refusal = fenced(claim.claimant.home, claim.stamp)) return *std::move(refusal);
  return catalog().claim(claim, contents_.applied.index);
}

Response ShardState::run(const request::ReleaseName& release) {
  raise_fence(release.claimant.home, release.stamp);
  return catalog().release(release);
}

Response ShardState::run(const request::RaiseGeneration& raise) {
  // The filter's next home may drop it, and a late command of this one must not make it again.
  raise_fence(raise.home, raise.stamp);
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
    partition_bytes_ += footprint(partition);
    alter(id, partition, [&] { partition.bloom.add_layer({descriptor.first_layer}); });
  });
}

void ShardState::remove_partitions(FilterId filter) {
  auto next = contents_.partitions.lower_bound({filter, 0});
  while (next != contents_.partitions.end() && next->first.filter == filter) {
    partition_bytes_ -= footprint(next->second);
    with_replies_.erase(next->first);
    changes_.changed.erase(next->first);
    changes_.removed.insert(next->first);
    next = contents_.partitions.erase(next);
  }
}

Response ShardState::remembering(const Ticket& ticket, Response response) {
  if (!std::holds_alternative<response::Busy>(response)) catalog().remember(ticket, response);
  return response;
}

void ShardState::sweep() {
  swept_at_ = contents_.time;
  catalog().sweep(swept_at_);
  std::erase_if(with_replies_, [this](PartitionId id) {
    ReplyMemory& replies = find(id)->replies;
    partition_bytes_ -= replies.bytes();
    replies.sweep(swept_at_);
    partition_bytes_ += replies.bytes();
    return replies.bytes() == 0;
  });
}

}  // namespace bloomery::node
