// The commands that change partitions, and the requests that read them.
#include <algorithm>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"
#include "node/shard/payload.hpp"
#include "node/shard/shard_state.hpp"

namespace bloomery::node {
namespace {

bool fits(const Partition& partition, const KeyBatch& keys) {
  return keys.width == partition.goal.kind().hashing().width;
}

}  // namespace

bool ShardState::holds(const KeyBatch& keys) const {
  return std::ranges::all_of(keys.slices, [&](const PartitionSlice& slice) {
    const Partition* partition = partitions().find(keys.filter, slice.partition);
    return partition != nullptr && fits(*partition, keys);
  });
}

filter::PartitionState* ShardState::needs_faults(const Entry& entry) {
  const auto* add = std::get_if<command::Add>(&command_of(entry));
  if (add == nullptr) return nullptr;
  for (const PartitionSlice& slice : add->keys->slices) {
    Partition* partition = partitions().find({add->keys->filter.id, slice.partition});
    if (partition != nullptr && partition->state->needs_faults(slice.keys)) return &*partition->state;
  }
  return nullptr;
}

Response ShardState::read(const request::ReadPiece& read) const {
  const Partition* partition = partitions().find(read.filter, read.partition);
  if (partition == nullptr) return response::NoPartition{};
  return filter::cut_piece(*partition->state, read.partition, read.from, read.max_pages);
}

std::optional<std::uint64_t> ShardState::bytes_to_load(const request::LoadPiece& load) const {
  const Partition* partition = partitions().find(load.filter, load.piece.partition);
  if (partition == nullptr || partition->is_stand_in()) {
    return std::nullopt;
  }
  return filter::bytes_to_merge(*partition->state, load.piece);
}

std::optional<Response> ShardState::obstacle_to_merge(const request::LoadPiece& load) const {
  if (bytes_to_load(load)) return std::nullopt;
  const Partition* partition = partitions().find(load.filter, load.piece.partition);
  if (partition == nullptr) return response::NoPartition{};
  return make_error(
      ErrorCode::incompatible,
      "the filters have grown layers of different sizes, as one did so under a lower --max-memory; "
      "give filters that are to be merged the capacity of their union");
}

Response ShardState::gauge(const request::LoadPiece& load) const {
  if (auto obstacle = obstacle_to_merge(load)) return *std::move(obstacle);
  const Partition& partition = *partitions().find({load.filter.id, load.piece.partition});
  if (!partition.goal.kind().can(filter::Capability::merge)) return response::NoPartition{};
  return response::Gain{partition.state->layers(), filter::keys_gained(*partition.state, load.piece)};
}

void ShardState::prefetch(const KeyBatch& keys) const {
  if (keys.slices.empty()) return;
  const PartitionSlice& slice = keys.slices.front();
  const auto found = partitions().resident().find({keys.filter.id, slice.partition});
  if (found != partitions().resident().end()) found->second.state->prefetch(keys.hashes_of(0, slice.keys));
}

Response ShardState::check(const KeyBatch& keys) const {
  if (!holds(keys)) return response::NoPartition{};
  response::Answers result{std::vector<filter::Answer>(keys.size())};
  std::size_t first = 0;
  for (auto slice = keys.slices.begin(); slice != keys.slices.end(); first += slice->keys, ++slice) {
    if (const auto next = slice + 1; next != keys.slices.end()) {
      partitions()
          .find({keys.filter.id, next->partition})
          ->state->prefetch(keys.hashes_of(first + slice->keys, next->keys));
    }
    partitions()
        .find({keys.filter.id, slice->partition})
        ->state->check(keys.hashes_of(first, slice->keys),
                       std::span{result.answers}.subspan(first, slice->keys));
  }
  return result;
}

Response ShardState::measure(const FilterRef& filter) const {
  response::Measurement total;
  for (const auto& [id, partition] : partitions().of(filter.id)) {
    if (partition.generation != filter.generation) return response::NoPartition{};
    total.partitions += 1;
    total.revision += partition.position;
    total.count += partition.state->count();
    total.bytes += partition.state->bytes();
    total.error_rate_sum += partition.state->estimated_error_rate();
    const std::vector<filter::LayerState> layers = partition.state->newest_layers();
    total.most_layers = std::max(total.most_layers, static_cast<std::uint32_t>(layers.size()));
    for (std::size_t layer = 1; layer < layers.size(); ++layer) {
      total.grown_capacity += layers[layer].geometry.capacity;
    }
  }
  if (total.partitions == 0) return response::NoPartition{};
  return total;
}

Response ShardState::run(const command::Pass& /*pass*/) { return response::Success{}; }

template <auto Write>
Response ShardState::write_keys(const Ticket& ticket, const KeyBatch& keys) {
  // In a replay, a partition that is ahead may have a later generation than it had at this entry.
  const auto takes = [&](const PartitionSlice& slice) {
    const Partition* partition = partitions().find({keys.filter.id, slice.partition});
    return partition != nullptr && fits(*partition, keys) && !partition->is_stand_in() &&
           (partition->generation == keys.filter.generation || partition->position >= applied().index);
  };
  if (!std::ranges::all_of(keys.slices, takes)) return response::NoPartition{};
  if (ticket.deadline <= time()) return response::Expired{};
  response::Answers result{std::vector<filter::Answer>(keys.size())};
  Attempt attempt = partitions().replies().attempt(ticket, keys.hashes, time(), version());
  std::size_t first = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const PartitionId id = attempt.partition = {keys.filter.id, slice.partition};
    partitions().alter(id, applied().index, [&](Partition& partition) {
      (partition.*Write)(attempt, keys.hashes_of(first, slice.keys),
                         std::span{result.answers}.subspan(first, slice.keys));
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
    const Partition* partition = partitions().find({keys.filter.id, slice.partition});
    return partition != nullptr && partition->goal.kind().can(filter::Capability::remove);
  };
  if (!std::ranges::all_of(keys.slices, counts)) return response::NoPartition{};
  return write_keys<&Partition::remove>(remove.ticket, keys);
}

Response ShardState::run(const command::Rotate& rotate) {
  for (const PartitionId id : rotate.partitions) {
    const Partition* partition = partitions().find(id);
    if (partition == nullptr || partition->is_stand_in()) continue;
    if (partition->rotation_due().value_or(ShardTime::max()) > time()) continue;
    partitions().alter(id, applied().index, [&](Partition& due) { due.rotate(time()); });
  }
  return response::Success{};
}

Response ShardState::run(const command::Unite& unite) {
  const auto& [target, piece] = unite.load;
  if (!bytes_to_load(unite.load)) return response::NoPartition{};
  if (unite.ticket.deadline <= time()) return response::Expired{};
  const PartitionId id{target.id, piece.partition};
  if (!partitions().find(id)->goal.kind().can(filter::Capability::merge)) return response::NoPartition{};
  bool fitted = true;
  Attempt attempt = partitions().replies().attempt(unite.ticket, {}, time(), version());
  attempt.partition = id;
  partitions().alter(id, applied().index,
                     [&](Partition& partition) { fitted = partition.unite(attempt, unite.load.piece); });
  if (fitted) return response::Success{};
  return make_error(ErrorCode::filter_full,
                    "the filter filled up during the merge, and has only some of the other's keys");
}

Response ShardState::run(const command::Grow& grow) {
  for (const command::NewLayers& growth : grow.growths) {
    const Partition* partition = partitions().find(growth.partition);
    if (partition == nullptr || partition->is_stand_in() ||
        partition->state->generation() != growth.generation ||
        partition->state->newest_layers().size() != growth.first) {
      continue;
    }
    const auto of_its_type = [&](const auto& layer) { return layer.type == partition->goal.type; };
    if (!partition->goal.kind().can(filter::Capability::grow) ||
        !std::ranges::all_of(growth.layers, of_its_type))
      continue;
    partitions().alter(growth.partition, applied().index, [&](Partition& grown) {
      for (const filter::LayerGeometry& geometry : growth.layers) grown.state->add_layer({geometry});
    });
  }
  return response::Success{};
}

Response ShardState::run(const request::MakePartitions& make) {
  if (auto refusal = fences().check(make.home, make.stamp)) return *std::move(refusal);
  partitions().make(make.descriptor, applied().index);
  return response::Success{};
}

Response ShardState::run(const request::RemovePartitions& remove) {
  fences().raise(remove.home, remove.stamp);
  partitions().remove(remove.filter);
  return response::Success{};
}

Response ShardState::run(const request::Digest& /*digest*/) { return record_digest(); }

Response ShardState::run(const request::LoadPiece& load) {
  if (!bytes_to_load(load)) return response::NoPartition{};
  const PartitionId id{load.filter.id, load.piece.partition};
  partitions().alter(id, applied().index, [&](Partition& partition) {
    partition.load(time(), load.piece);
    partitions().count_loaded(weight(load.piece));
  });
  return response::Success{};
}

Response ShardState::run(const request::RaiseGeneration& raise) {
  // The filter's next home may drop it, and a late command of this one must not make it again.
  fences().raise(raise.home, raise.stamp);
  for (const auto& [id, partition] : partitions().of(raise.filter.id)) {
    if (partition.generation >= raise.filter.generation) continue;
    partitions().alter(id, applied().index,
                       [&](Partition& raised) { raised.generation = raise.filter.generation; });
  }
  return response::Success{};
}

}  // namespace bloomery::node
