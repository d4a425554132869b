// What a partition does with keys: which layers it asks, and with which kernel.

#include <algorithm>
#include <array>

#include "common/filter/core/bloom.hpp"
#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/probe.hpp"
#include "common/filter/kinds/classic/classic_kernel.hpp"
#include "common/filter/kinds/counting/counting_kernel.hpp"

namespace bloomery::filter {
namespace {

// Keys that go through all layers together: many times the prefetch distance, yet within the first cache.
constexpr std::size_t chunk_keys = 1024;

std::span<Answer> slots_for(Type type, std::span<const KeyHash> hashes, std::span<Answer> answers) {
  const std::size_t keys = type == Type::classic ? hashes.size() / 2 : hashes.size();
  expect(keys * kind_of(type).hashing().width == hashes.size() && answers.size() >= keys,
         "a slot for each whole key");
  return answers.first(keys);
}

// Some keys of a chunk, and where they stand in it.
struct Candidates {
  void keep(std::span<const KeyHash> chunk, std::span<const Answer> answers, Answer wanted) {
    std::size_t kept = 0;
    for (std::size_t i = 0; i < chunk.size(); ++i) {
      hashes[kept] = chunk[i];
      positions[kept] = static_cast<std::uint16_t>(i);
      kept += answers[i] == wanted ? 1U : 0U;
    }
    count = kept;
  }

  [[nodiscard]] std::span<const KeyHash> kept() const { return std::span{hashes}.first(count); }

  std::array<KeyHash, chunk_keys> hashes;
  std::array<std::uint16_t, chunk_keys> positions;
  std::size_t count;
};

}  // namespace

LayerView Bloom::Layer::view() const {
  return {.bits = memory.data(),
          .page_changed = page_changed(),
          .blocks = state.geometry.blocks,
          .first_salt = first_salt(rank()),
          .blocks_per_key = state.geometry.blocks_per_key};
}

template <class Act>
void Bloom::in_steps(std::span<const KeyHash> hashes, std::span<Answer> answers, Act act) const {
  answers = slots_for(type(), hashes, answers);
  if (borrowed_bytes() == 0) return act(hashes, answers);
  constexpr std::size_t step_keys = 4;
  const std::size_t width = kind_of(type()).hashing().width;
  for (std::size_t first = 0; first < answers.size(); first += step_keys) {
    const std::size_t count = std::min(step_keys, answers.size() - first);
    for (const Layer& layer : layers_) layer.memory.will_touch(count * layer.state.geometry.blocks_per_key);
    act(hashes.subspan(first * width, count * width), answers.subspan(first, count));
  }
}

void Bloom::check(std::span<const KeyHash> hashes, std::span<Answer> answers) const {
  in_steps(hashes, answers, [this](auto some, auto slots) { check_in(layers_, some, slots); });
}

void Bloom::check_in(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                     std::span<Answer> answers) const {
  std::fill(answers.begin(), answers.end(), Answer::no);
  for (const Layer& layer : layers) {
    const Type type = layer.state.geometry.type;
    if (type == Type::counting) {
      counting_kernel(vectorized()).check(layer.view(), hashes, answers);
    } else if (type == Type::classic) {
      check_classic(layer.view(), hashes, answers);
    } else {
      kernel_->check(layer.view(), hashes, answers);
    }
  }
}

std::size_t Bloom::add(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill) {
  std::size_t unsettled = 0;
  in_steps(hashes, answers, [&](auto some, auto slots) { unsettled += add_at_once(some, slots, overfill); });
  return unsettled;
}

std::size_t Bloom::add_at_once(std::span<const KeyHash> hashes, std::span<Answer> answers,
                               Overfill overfill) {
  if (type() != Type::rolling) return add_in(layers_, hashes, answers, overfill);
  const std::size_t unsettled =
      add_in(std::span{layers_}.subspan(first_of_newest()), hashes, answers, overfill);
  for (std::size_t first = 0; first < hashes.size(); first += chunk_keys) {
    const std::size_t count = std::min(chunk_keys, hashes.size() - first);
    note_renewals(hashes.subspan(first, count), answers.subspan(first, count));
  }
  return unsettled;
}

std::size_t Bloom::add_in(std::span<Layer> layers, std::span<const KeyHash> hashes, std::span<Answer> answers,
                          Overfill overfill) {
  for (Layer& layer : layers) {
    while (!hashes.empty()) {
      const std::uint64_t room = layer.state.geometry.room(layer.state.count, overfill);
      if (room == 0) break;
      const std::size_t answered = layers.size() == 1 ? add_to(layer, room, hashes, answers)
                                                      : add_unless_held(layer, room, layers, hashes, answers);
      hashes = hashes.subspan(answered * layer.state.geometry.kind().hashing().width);
      answers = answers.subspan(answered);
    }
  }
  if (hashes.empty()) return 0;

  // A counting add that did not increment must not be acknowledged: a later remove would take another's
  // count.
  check_in(type() == Type::counting ? std::span<Layer>{} : layers, hashes, answers);
  std::size_t unsettled = 0;
  for (Answer& answer : answers) {
    answer = answer == Answer::yes ? Answer::no : Answer::unsettled;
    unsettled += answer == Answer::unsettled ? 1 : 0;
  }
  return unsettled;
}

std::size_t Bloom::add_to(Layer& layer, std::uint64_t room, std::span<const KeyHash> hashes,
                          std::span<Answer> answers) {
  LayerState& state = layer.state;
  auto add = kernel_->add;
  if (state.geometry.type == Type::counting) add = counting_kernel(vectorized()).add;
  if (state.geometry.type == Type::classic) add = add_classic;
  const AddProgress progress = add(layer.view(), room, hashes, answers);
  state.count += progress.taken;
  layer.changed_pages += static_cast<std::uint32_t>(progress.newly_changed_pages);
  return progress.answered;
}

std::size_t Bloom::add_unless_held(Layer& layer, std::uint64_t room, std::span<const Layer> layers,
                                   std::span<const KeyHash> hashes, std::span<Answer> answers) {
  hashes = hashes.first(std::min(hashes.size(), chunk_keys));
  std::array<Answer, chunk_keys> scratch{};
  for (const Layer& other : layers) {
    if (&other != &layer) {
      kernel_->check(other.view(), hashes, scratch);
    }
  }

  Candidates candidates;
  candidates.keep(hashes, scratch, Answer::no);
  std::fill_n(answers.begin(), hashes.size(), Answer::no);
  const std::size_t answered = add_to(layer, room, candidates.kept(), scratch);
  for (std::size_t i = 0; i < answered; ++i) {
    answers[candidates.positions[i]] = scratch[i];
  }
  return answered == candidates.count ? hashes.size() : candidates.positions[answered];
}

void Bloom::note_renewals(std::span<const KeyHash> hashes, std::span<Answer> answers) {
  Candidates taken;
  taken.keep(hashes, answers, Answer::yes);
  // Newest first, so that a key is struck off where it was last counted.
  std::array<Answer, chunk_keys> held{};
  const std::span held_now = std::span{held}.first(taken.count);
  std::uint64_t held_before = 0;
  for (std::size_t position = first_of_newest(); position-- > 0;) {
    LayerState& state = layers_[position].state;
    kernel_->check(layers_[position].view(), taken.kept(), held);
    const auto total = static_cast<std::uint64_t>(std::ranges::count(held_now, Answer::yes));
    state.renewed = std::min(state.count, state.renewed + total - held_before);
    held_before = total;
  }
  for (std::size_t i = 0; i < taken.count; ++i) {
    answers[taken.positions[i]] = held[i] == Answer::yes ? Answer::no : Answer::yes;
  }
}

void Bloom::remove(std::span<const KeyHash> hashes, std::span<Answer> answers) {
  expect(type() == Type::counting, "a counting filter");
  Layer& layer = layers_.front();
  in_steps(hashes, answers, [&](auto some, auto slots) {
    const AddProgress progress = counting_kernel(vectorized()).remove(layer.view(), some, slots);
    layer.state.count -= std::min(layer.state.count, progress.taken);
    layer.changed_pages += static_cast<std::uint32_t>(progress.newly_changed_pages);
  });
}

void Bloom::prefetch(std::span<const KeyHash> hashes) const {
  for (const Layer& layer : layers_) {
    const Type type = layer.state.geometry.type;
    if (type == Type::counting) {
      prefetch_counters(layer.view(), hashes);
    } else if (type != Type::classic) {
      prefetch_first(layer.view(), hashes);
    }
  }
}

}  // namespace bloomery::filter
