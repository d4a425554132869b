#include "common/filter/bloom.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "common/filter/expect.hpp"
#include "common/filter/probe.hpp"

namespace bloomery::filter {
namespace {

// Keys that go through all layers together: many times the prefetch distance, yet within the first cache.
constexpr std::size_t chunk_keys = 1024;

}  // namespace

void Bloom::add_layer(const LayerState& layer) {
  expect(layer.geometry.valid(), "a valid geometry");
  layers_.push_back({layer, ZeroedMemory{layer.geometry.bytes()}, ZeroedMemory{layer.geometry.pages()}});
}

void Bloom::check(std::span<const KeyHash> hashes, std::span<Answer> answers) const {
  expect(answers.size() >= hashes.size(), "a slot for each hash");
  std::fill_n(answers.begin(), hashes.size(), Answer::no);
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    kernel_->check(view(layer), hashes, answers);
  }
}

std::size_t Bloom::add(std::span<const KeyHash> hashes, std::span<Answer> answers) {
  expect(answers.size() >= hashes.size(), "a slot for each hash");
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    const LayerState& state = layers_[layer].state;
    while (!hashes.empty() && state.count < state.geometry.capacity) {
      const std::size_t answered =
          layers_.size() == 1 ? add_to(layer, hashes, answers) : add_unless_held(layer, hashes, answers);
      hashes = hashes.subspan(answered);
      answers = answers.subspan(answered);
    }
  }

  check(hashes, answers);
  std::size_t unsettled = 0;
  for (Answer& answer : answers.first(hashes.size())) {
    answer = answer == Answer::yes ? Answer::no : Answer::unsettled;
    unsettled += answer == Answer::unsettled ? 1 : 0;
  }
  return unsettled;
}

std::size_t Bloom::add_to(std::size_t layer, std::span<const KeyHash> hashes, std::span<Answer> answers) {
  LayerState& state = layers_[layer].state;
  const AddProgress progress =
      kernel_->add(view(layer), state.geometry.capacity - state.count, hashes, answers);
  state.count += progress.taken;
  layers_[layer].changed_pages += progress.newly_changed_pages;
  return progress.answered;
}

std::size_t Bloom::add_unless_held(std::size_t layer, std::span<const KeyHash> hashes,
                                   std::span<Answer> answers) {
  hashes = hashes.first(std::min(hashes.size(), chunk_keys));
  std::array<Answer, chunk_keys> scratch{};
  for (std::size_t other = 0; other < layers_.size(); ++other) {
    if (other != layer) {
      kernel_->check(view(other), hashes, scratch);
    }
  }

  std::array<KeyHash, chunk_keys> candidates;
  std::array<std::uint16_t, chunk_keys> positions;
  std::size_t count = 0;
  for (std::size_t i = 0; i < hashes.size(); ++i) {
    candidates[count] = hashes[i];
    positions[count] = static_cast<std::uint16_t>(i);
    count += scratch[i] == Answer::no ? 1U : 0U;
    answers[i] = Answer::no;
  }

  const std::size_t answered = add_to(layer, std::span{candidates}.first(count), scratch);
  for (std::size_t i = 0; i < answered; ++i) {
    answers[positions[i]] = scratch[i];
  }
  return answered == count ? hashes.size() : positions[answered];
}

void Bloom::prefetch(std::span<const KeyHash> hashes) const {
  for (std::size_t layer = 0; layer < layers_.size(); ++layer) {
    prefetch_first(view(layer), hashes);
  }
}

std::vector<LayerState> Bloom::layers() const {
  std::vector<LayerState> states(layers_.size());
  std::ranges::transform(layers_, states.begin(), &Layer::state);
  return states;
}

std::uint64_t Bloom::bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) {
    total += layer.state.geometry.bytes();
  }
  return total;
}

std::uint64_t Bloom::changed_bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) {
    total += std::min<std::uint64_t>(layer.changed_pages * page_bytes, layer.state.geometry.bytes());
  }
  return total;
}

std::vector<PageId> Bloom::take_changed_pages() {
  std::vector<PageId> pages;
  // Reserved first, so that no mark is cleared by a call that then runs out of memory.
  pages.reserve(changed_bytes() / page_bytes + layers_.size());
  for (std::uint32_t index = 0; index < layers_.size(); ++index) {
    Layer& layer = layers_[index];
    for (std::uint32_t page = 0; layer.changed_pages > 0; ++page) {
      std::byte& mark = layer.page_changed.data()[page];
      if (mark != std::byte{0}) {
        pages.push_back({.layer = index, .page = page});
        mark = std::byte{0};
        --layer.changed_pages;
      }
    }
  }
  return pages;
}

std::span<const std::byte> Bloom::page(PageId id) const { return page_memory(id); }

bool Bloom::restore_page(PageId id, std::span<const std::byte> bytes) {
  const std::span<std::byte> memory = page_memory(id);
  if (memory.empty() || memory.size() != bytes.size()) {
    return false;
  }
  std::ranges::copy(bytes, memory.begin());
  return true;
}

void Bloom::merge_page(PageId id, std::span<const std::byte> bytes) {
  const std::span<std::byte> memory = page_memory(id);
  expect(!memory.empty() && memory.size() == bytes.size(), "a page of the layer");
  for (std::size_t at = 0; at < memory.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t held = 0;
    std::uint64_t given = 0;
    std::memcpy(&held, &memory[at], sizeof held);
    std::memcpy(&given, &bytes[at], sizeof given);
    held |= given;
    std::memcpy(&memory[at], &held, sizeof held);
  }
  Layer& layer = layers_[id.layer];
  if (std::exchange(layer.page_changed.data()[id.page], std::byte{1}) == std::byte{0}) {
    ++layer.changed_pages;
  }
}

void Bloom::raise_count(std::size_t layer, std::uint64_t count) {
  LayerState& state = layers_.at(layer).state;
  expect(count <= state.geometry.capacity, "a count within the layer's capacity");
  state.count = std::max(state.count, count);
}

std::uint64_t Bloom::digest() const {
  std::uint64_t digest = 0;
  for (const Layer& layer : layers_) {
    const auto& [geometry, count] = layer.state;
    const std::array<std::uint64_t, 6> fields{digest,
                                              geometry.blocks,
                                              geometry.capacity,
                                              geometry.blocks_per_key,
                                              count,
                                              XXH3_64bits(layer.bits.data(), geometry.bytes())};
    digest = XXH3_64bits(fields.data(), sizeof fields);
  }
  return digest;
}

LayerView Bloom::view(std::size_t layer) const {
  const Layer& source = layers_[layer];
  return {.bits = source.bits.data(),
          .page_changed = source.page_changed.data(),
          .blocks = source.state.geometry.blocks,
          .first_salt = first_salt(layer),
          .blocks_per_key = source.state.geometry.blocks_per_key};
}

std::span<std::byte> Bloom::page_memory(PageId id) const {
  if (id.layer >= layers_.size() || id.page >= layers_[id.layer].state.geometry.pages()) {
    return {};
  }
  const Layer& layer = layers_[id.layer];
  const std::size_t start = id.page * page_bytes;
  return {layer.bits.data() + start, std::min<std::size_t>(page_bytes, layer.state.geometry.bytes() - start)};
}

}  // namespace bloomery::filter
