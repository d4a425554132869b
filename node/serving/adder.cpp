#include "node/serving/adder.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "common/filter/core/filter_kind.hpp"
#include "node/serving/admission.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;

// Every check reads every layer, so one that adds less than this part of the partition is not worth having.
constexpr std::uint64_t least_growth_share = 64;

bool any_unsettled(std::span<const Answer> answers) {
  return !answers.empty() &&
         std::memchr(answers.data(), static_cast<int>(Answer::unsettled), answers.size()) != nullptr;
}

std::uint64_t distinct_unsettled(std::span<const filter::KeyHash> hashes, std::span<const Answer> answers) {
  std::vector<filter::KeyHash> open;
  for (std::size_t key = 0; key < answers.size(); ++key) {
    if (answers[key] == Answer::unsettled) open.push_back(hashes[key]);
  }
  std::ranges::sort(open);
  return static_cast<std::uint64_t>(std::unique(open.begin(), open.end()) - open.begin());
}

// Layers with room for `keys` more, or for as many as the partition can take within `most_bytes`.
std::vector<filter::LayerGeometry> layers_for(const Partition& partition, std::uint64_t keys,
                                              std::uint64_t most_bytes) {
  const std::vector<filter::LayerState> existing = partition.state->newest_layers();
  filter::LayerGeometry last = existing.back().geometry;
  std::vector<filter::LayerGeometry> layers;
  for (std::uint64_t room = 0; room < keys; room += last.capacity) {
    const std::size_t index = existing.size() + layers.size();
    auto next = filter::next_layer(partition.goal, index, last);
    if (next && next->bytes() > most_bytes) {
      next = filter::next_layer(partition.goal, index, last, most_bytes);
      if (next && next->bytes() < partition.state->bytes() / least_growth_share) break;
    }
    if (!next) break;
    most_bytes -= next->bytes();
    layers.push_back(last = *next);
  }
  return layers;
}

Error full(const filter::Goal& goal) {
  if (goal.grow) return make_error(ErrorCode::filter_full, "the filter can grow no more at its error_rate");
  if (!goal.kind().can(filter::Capability::grow)) {
    return make_error(ErrorCode::filter_full,
                      "the filter is full: its capacity is {}, and {} cannot grow; {}make a larger one",
                      goal.capacity, goal.kind().phrase(),
                      goal.kind().can(filter::Capability::remove) ? "remove keys, or " : "");
  }
  return make_error(ErrorCode::filter_full,
                    "the filter is full: its capacity is {} and grow is false; make a larger one",
                    goal.capacity);
}

}  // namespace

void Adder::add(const command::Add& add, Proposer::Then then) {
  proposer_.propose(add, [this, add, then = std::move(then)](Response response) mutable {
    on_added(add, std::move(response), std::move(then));
  });
}

void Adder::on_added(const command::Add& add, Response response, Proposer::Then then) {
  auto* result = std::get_if<response::Answers>(&response);
  if (result == nullptr || !any_unsettled(result->answers)) return then(std::move(response));
  make_room({add, std::move(*result), std::move(then)});
}

void Adder::make_room(Overflow overflow) {
  if (growing_) return waiting_.push_back(std::move(overflow));
  const KeyBatch& keys = *overflow.add.keys;
  // It left memory while it waited, and applying the add brings it back.
  if (!shard_.state().knows(keys.filter.id)) return add_again(std::move(overflow));
  if (!holds(shard_.state(), keys)) return overflow.then(response::NoPartition{});

  command::Grow grow;
  std::uint64_t bytes = 0;
  Extent grown;
  std::uint64_t largest_growth = 0;
  std::size_t end = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const std::size_t first = std::exchange(end, end + slice.keys);
    const auto answers = std::span{overflow.so_far.answers}.subspan(first, slice.keys);
    if (!any_unsettled(answers)) continue;
    const PartitionId id{keys.filter.id, slice.partition};
    const Partition& partition = *shard_.state().partitions().find(id);
    const std::vector<filter::LayerState> existing = partition.state->newest_layers();
    const filter::LayerGeometry& last = existing.back().geometry;
    if (last.room(existing.back().count) > 0) continue;
    if (!filter::next_layer(partition.goal, existing.size(), last)) {
      overflow.so_far.error = full(partition.goal);
      return overflow.then(std::move(overflow.so_far));
    }

    auto layers = layers_for(partition, distinct_unsettled(keys.hashes_of(first, slice.keys), answers),
                             std::min(overflow.most_bytes, room_to_grow(shard_, extent_of(shard_, id))));
    if (layers.empty()) {
      const Error cause = overflow.refusal.value_or(
          make_error(ErrorCode::out_of_memory,
                     "it fills the {} bytes that --max-memory leaves a filter; raise the limit",
                     shard_.context.memory.filter_ceiling()));
      return give_up(std::move(overflow), cause);
    }
    std::uint64_t growth = 0;
    for (const filter::LayerGeometry& layer : layers) growth += layer.bytes();
    bytes += growth;
    largest_growth = std::max(largest_growth, growth);
    grown = std::max(grown, extent_of(shard_, id, growth), [](const Extent& one, const Extent& other) {
      return one.partition_bytes < other.partition_bytes;
    });
    grow.growths.push_back(
        {id, static_cast<std::uint32_t>(existing.size()), std::move(layers), partition.state->generation()});
  }
  if (grow.growths.empty()) return add_again(std::move(overflow));

  growing_ = true;
  overflow.most_bytes = largest_growth * 5 / 8;  // enough for half of the keys, should this be refused
  proposer_.propose_with_memory(std::move(grow), bytes, grown,
                                [this, overflow = std::move(overflow)](Response response) mutable {
                                  on_grown(std::move(overflow), std::move(response));
                                });
}

void Adder::give_up(Overflow overflow, const Error& cause) {
  overflow.so_far.error = make_error(cause.code, "the filter cannot grow: {}", cause.message);
  overflow.then(std::move(overflow.so_far));
}

void Adder::on_grown(Overflow overflow, Response response) {
  growing_ = false;
  std::vector<Overflow> waited = std::exchange(waiting_, {});
  if (std::holds_alternative<response::NotLeader>(response)) {
    overflow.then(response);
    for (const Overflow& other : waited) other.then(response);
    return;
  }
  if (auto* error = std::get_if<Error>(&response); error == nullptr) {
    add_again(std::move(overflow));
  } else if (error->code == ErrorCode::overloaded && overflow.refusal &&
             overflow.refusal->code == error->code) {
    give_up(std::move(overflow), *error);
  } else {
    // To wait for room has taken long, so the one other try is for what is free already.
    const std::uint64_t free = shard_.context.memory.free_for_filters() / overflow.add.keys->slices.size();
    if (error->code == ErrorCode::overloaded) overflow.most_bytes = std::min(overflow.most_bytes, free);
    overflow.refusal = std::move(*error);
    make_room(std::move(overflow));
  }
  for (Overflow& other : waited) make_room(std::move(other));
}

void Adder::add_again(Overflow overflow) {
  const command::Add add = overflow.add;
  proposer_.propose(add, [this, overflow = std::move(overflow)](Response response) mutable {
    // Expired would tell the router that nothing was changed.
    if (std::holds_alternative<response::Expired>(response)) {
      overflow.so_far.error = make_error(ErrorCode::unavailable, "time ran out while the filter was growing");
      return overflow.then(std::move(overflow.so_far));
    }
    on_added(overflow.add, std::move(response), std::move(overflow.then));
  });
}

}  // namespace bloomery::node
