#include "node/serving/adder.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "node/serving/admission.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;

// Those of a retired partition are for its halves. Any other's are settled under this ticket, though the
// router will send them again under another: a late twin of the add would else count them too (R24).
bool needs_room(const ShardState& state, const KeyBatch& keys, const response::Answers& result) {
  if (!result.moved || !state.knows(keys.filter.id)) return filter::has_unsettled(result.answers);
  std::size_t end = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const auto answers = std::span{result.answers}.subspan(std::exchange(end, end + slice.keys), slice.keys);
    const Partition* partition = state.partitions().find({keys.filter.id, slice.partition});
    if (partition != nullptr && partition->has_bits() && filter::has_unsettled(answers)) return true;
  }
  return false;
}

std::uint64_t distinct(std::vector<filter::KeyHash> hashes) {
  std::ranges::sort(hashes);
  return static_cast<std::uint64_t>(std::unique(hashes.begin(), hashes.end()) - hashes.begin());
}

Error top_count() {
  return make_error(ErrorCode::filter_full, "a key's count is {}, the most that it can be; remove it first",
                    UINT32_MAX);
}

Error full(const filter::Goal& goal) {
  if (goal.grow) return make_error(ErrorCode::filter_full, "the filter can grow no more at its error_rate");
  const filter::FilterKind& kind = goal.kind();
  return make_error(
      ErrorCode::filter_full, "the filter is full: its capacity is {}{}; {}make a larger one", goal.capacity,
      kind.can(filter::Capability::grow) ? " and grow is false" : ", and " + kind.phrase() + " cannot grow",
      kind.can(filter::Capability::remove) ? "remove keys, or " : "");
}

}  // namespace

void Adder::add(const command::Add& add, Proposer::Then then) {
  proposer_.propose(add, [this, add, then = std::move(then)](Response response) mutable {
    on_added(add, std::move(response), std::move(then), std::nullopt, 0);
  });
}

void Adder::on_added(const command::Add& add, Response response, Proposer::Then then,
                     std::optional<Error> waited_in_vain, std::uint64_t grown) {
  auto* result = std::get_if<response::Answers>(&response);
  if (result != nullptr) {
    result->grown = grown;
    SplitGauge gauge{shard_};
    result->oversized = std::ranges::any_of(add.keys->slices, [&](const PartitionSlice& slice) {
      return gauge.is_oversized({add.keys->filter.id, slice.partition});
    });
  }
  if (result == nullptr || !needs_room(shard_.state(), *add.keys, *result)) return then(std::move(response));
  make_room({add, std::move(*result), std::move(then), std::move(waited_in_vain)});
}

void Adder::make_room(Overflow overflow) {
  const KeyBatch& keys = *overflow.add.keys;
  if (const auto growth = growing_.find(keys.filter.id); growth != growing_.end()) {
    if (const std::optional<Error> cause = overflow.waited_in_vain; cause && growth->second.patient)
      return give_up(std::move(overflow), *cause);
    return growth->second.waiting.push_back(std::move(overflow));
  }
  // It left memory while it waited, and applying the add brings it back.
  if (!shard_.state().knows(keys.filter.id)) return add_again(std::move(overflow));
  if (Outcome obstacle = obstacle_to(request::client_write, shard_.state(), keys))
    return pass_on(std::move(overflow), *std::move(obstacle));
  // One of its partitions has been retired meanwhile.
  if (!overflow.so_far.moved && obstacle_to(request::read_only, shard_.state(), keys))
    return add_again(std::move(overflow));

  command::Grow grow;
  std::uint64_t bytes = 0;
  Extent grown;
  std::uint64_t largest_growth = 0;
  bool has_room = false;
  std::optional<Error> refusal;
  std::size_t end = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const std::size_t first = std::exchange(end, end + slice.keys);
    const auto answers = std::span{overflow.so_far.answers}.subspan(first, slice.keys);
    if (!filter::has_unsettled(answers)) continue;
    const PartitionId id{keys.filter.id, slice.partition};
    const Partition& partition = *shard_.state().partitions().find(id);
    if (partition.handover().retired) continue;
    const filter::PartitionState& state = *partition.state;
    std::vector<filter::KeyHash> open = filter::unsettled_hashes(keys.hashes_of(first, slice.keys), answers);
    const filter::Shortage shortage = state.shortage(partition.goal, open);
    has_room |= shortage == filter::Shortage::none;
    if (shortage == filter::Shortage::capacity) refusal = full(partition.goal);
    if (shortage == filter::Shortage::top_count) refusal = top_count();
    if (shortage != filter::Shortage::memory) continue;

    auto [layers, growth] =
        state.growth(partition.goal, distinct(std::move(open)),
                     std::min(overflow.most_bytes, room_to_grow(shard_, extent_of(shard_, id))));
    if (layers.empty()) {
      const Error cause = overflow.refusal.value_or(
          make_error(ErrorCode::out_of_memory,
                     "it fills the {} bytes that --max-memory leaves a filter; raise the limit",
                     shard_.context.memory.filter_ceiling()));
      return give_up(std::move(overflow), cause);
    }
    bytes += growth;
    largest_growth = std::max(largest_growth, growth);
    grown = std::max(grown, extent_of(shard_, id, growth), [](const Extent& one, const Extent& other) {
      return one.partition_bytes < other.partition_bytes;
    });
    grow.growths.push_back({id, static_cast<std::uint32_t>(state.newest_layers().size()), std::move(layers),
                            state.generation()});
  }
  if (grow.growths.empty() && (has_room || !refusal)) return add_again(std::move(overflow));
  if (grow.growths.empty()) {
    overflow.so_far.error = std::move(refusal);
    return overflow.then(std::move(overflow.so_far));
  }

  if (keys.quota_left && overflow.so_far.grown + bytes > *keys.quota_left) {
    return give_up(std::move(overflow),
                   {ErrorCode::over_quota,
                    "the token's filters would pass its max_bytes; drop some, or have that raised"});
  }

  const std::uint64_t charged = keys.quota_left ? bytes : 0;
  const bool patient = !overflow.waited_in_vain;
  growing_[keys.filter.id].patient = patient;
  overflow.most_bytes = largest_growth * 5 / 8;  // enough for half of the keys, should this be refused
  proposer_.propose_with_memory(
      std::move(grow), bytes, grown, patient ? timing::room_wait : Duration{},
      [this, charged, overflow = std::move(overflow)](const Response& response) mutable {
        if (std::holds_alternative<response::Success>(response)) overflow.so_far.grown += charged;
        on_grown(std::move(overflow), response);
      });
}

// NoPartition would tell the router that nothing was changed, though the filter may live on under another
// name.
void Adder::pass_on(Overflow overflow, Response obstacle) const {
  const FilterId filter = overflow.add.keys->filter.id;
  const bool dropped = shard_.state().knows(filter) && shard_.state().partitions().of(filter).empty();
  if (dropped || !std::holds_alternative<response::NoPartition>(obstacle))
    return overflow.then(std::move(obstacle));
  overflow.so_far.moved = true;
  overflow.so_far.error = make_error(ErrorCode::unavailable, "the filter was renamed while it was growing");
  overflow.then(std::move(overflow.so_far));
}

void Adder::give_up(Overflow overflow, const Error& cause) {
  overflow.so_far.error = make_error(cause.code, "the filter cannot grow: {}", cause.message);
  overflow.then(std::move(overflow.so_far));
}

void Adder::on_grown(Overflow overflow, const Response& response) {
  std::vector<Overflow> waited = std::move(growing_.extract(overflow.add.keys->filter.id).mapped().waiting);
  if (std::holds_alternative<response::NotLeader>(response)) {
    overflow.then(response);
    for (const Overflow& other : waited) other.then(response);
    return;
  }
  const auto* error = std::get_if<Error>(&response);
  if (error == nullptr) {
    add_again(std::move(overflow));
  } else if (error->code != ErrorCode::overloaded) {
    overflow.refusal = *error;
    make_room(std::move(overflow));
  } else {
    const bool was_last_try = overflow.waited_in_vain.has_value();
    waited.insert(waited.begin(), std::move(overflow));
    for (Overflow& each : std::exchange(waited, {})) {
      if (!was_last_try) {
        take_what_is_free(std::move(each), *error);
      } else if (each.waited_in_vain) {
        give_up(std::move(each), *error);
      } else {
        waited.push_back(std::move(each));
      }
    }
  }
  for (Overflow& other : waited) make_room(std::move(other));
}

void Adder::take_what_is_free(Overflow overflow, const Error& refusal) {
  const std::uint64_t free = shard_.context.memory.free_for_filters() / overflow.add.keys->slices.size();
  overflow.most_bytes = std::min(overflow.most_bytes, free);
  overflow.refusal = overflow.waited_in_vain = refusal;
  make_room(std::move(overflow));
}

void Adder::add_again(Overflow overflow) {
  const command::Add add = overflow.add;
  proposer_.propose(add, [this, overflow = std::move(overflow)](Response response) mutable {
    // Expired would tell the router that nothing was changed.
    if (std::holds_alternative<response::Expired>(response)) {
      overflow.so_far.error = make_error(ErrorCode::unavailable, "time ran out while the filter was growing");
      return overflow.then(std::move(overflow.so_far));
    }
    if (std::holds_alternative<response::NoPartition>(response))
      return pass_on(std::move(overflow), std::move(response));
    on_added(overflow.add, std::move(response), std::move(overflow.then), std::move(overflow.waited_in_vain),
             overflow.so_far.grown);
  });
}

}  // namespace bloomery::node
