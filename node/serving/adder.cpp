#include "node/serving/adder.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include "node/serving/fit.hpp"

namespace bloomery::node {
namespace {

using filter::Answer;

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

// Layers with room for `keys` more, or for as many as the partition can ever take.
std::vector<filter::LayerGeometry> layers_for(const filter::Goal& goal, std::size_t existing,
                                              filter::LayerGeometry last, std::uint64_t keys) {
  std::vector<filter::LayerGeometry> layers;
  for (std::uint64_t room = 0; goal.grow && room < keys; room += last.capacity) {
    const auto next = filter::next_layer(goal, existing + layers.size(), last);
    if (!next) break;
    layers.push_back(last = *next);
  }
  return layers;
}

Error full(const filter::Goal& goal) {
  if (goal.grow) return make_error(ErrorCode::filter_full, "the filter can grow no more at its error_rate");
  if (!filter::can_grow(goal.type)) {
    return make_error(
        ErrorCode::filter_full,
        "the filter is full: its capacity is {}, and a {} filter cannot grow; {}make a larger one",
        goal.capacity, filter::name_of(goal.type),
        goal.type == filter::Type::counting ? "remove keys, or " : "");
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
  make_room({add, std::move(*result), std::move(then)}, false);
}

void Adder::make_room(Overflow overflow, bool one_layer_only) {
  if (growing_) return waiting_.push_back(std::move(overflow));
  const KeyBatch& keys = *overflow.add.keys;
  // It left memory while it waited, and applying the add brings it back.
  if (!core_.state().knows(keys.filter.id)) return add_again(std::move(overflow));
  if (!core_.state().holds(keys)) return overflow.then(response::NoPartition{});

  command::Grow grow;
  std::uint64_t bytes = 0;
  std::optional<Error> refusal;
  bool several = false;
  std::size_t end = 0;
  for (const PartitionSlice& slice : keys.slices) {
    const std::size_t first = std::exchange(end, end + slice.keys);
    const auto answers = std::span{overflow.so_far.answers}.subspan(first, slice.keys);
    if (!any_unsettled(answers)) continue;
    const PartitionId id{keys.filter.id, slice.partition};
    const Partition& partition = *core_.state().find(id);
    const std::vector<filter::LayerState> existing = partition.bloom.newest_layers();
    if (existing.back().count < existing.back().geometry.capacity) continue;

    const std::uint64_t wanted = one_layer_only || !partition.goal.grow
                                     ? 1
                                     : distinct_unsettled(keys.hashes_of(first, slice.keys), answers);
    auto layers = layers_for(partition.goal, existing.size(), existing.back().geometry, wanted);
    if (layers.empty()) {
      overflow.so_far.error = full(partition.goal);
      return overflow.then(std::move(overflow.so_far));
    }
    const std::uint64_t bytes_before = bytes;
    for (const filter::LayerGeometry& layer : layers) bytes += layer.bytes();
    if (!refusal) refusal = misfit(core_, id, bytes - bytes_before);
    several = several || layers.size() > 1;
    grow.growths.push_back(
        {id, static_cast<std::uint32_t>(existing.size()), std::move(layers), partition.bloom.generation()});
  }
  if (grow.growths.empty()) return add_again(std::move(overflow));
  if (refusal) return on_grown(std::move(overflow), *std::move(refusal), several);

  growing_ = true;
  proposer_.propose_with_memory(std::move(grow), bytes,
                                [this, several, overflow = std::move(overflow)](Response response) mutable {
                                  on_grown(std::move(overflow), std::move(response), several);
                                });
}

void Adder::on_grown(Overflow overflow, Response response, bool could_ask_for_less) {
  growing_ = false;
  std::vector<Overflow> waited = std::exchange(waiting_, {});
  if (std::holds_alternative<response::NotLeader>(response)) {
    overflow.then(response);
    for (const Overflow& other : waited) other.then(response);
    return;
  }
  if (auto* error = std::get_if<Error>(&response); error == nullptr) {
    add_again(std::move(overflow));
  } else if (could_ask_for_less && error->code == ErrorCode::out_of_memory) {
    make_room(std::move(overflow), true);
  } else {
    overflow.so_far.error = make_error(error->code, "the filter cannot grow: {}", error->message);
    overflow.then(std::move(overflow.so_far));
  }
  for (Overflow& other : waited) make_room(std::move(other), false);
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
