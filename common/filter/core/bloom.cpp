// A partition's layers, counts and pages. bloom_keys.cpp has what it does with keys.

#include "common/filter/core/bloom.hpp"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/page_hash.hpp"
#include "common/filter/core/sizing.hpp"

namespace bloomery::filter {
namespace {

std::size_t bytes_with_marks(const LayerGeometry& layer) {
  return layer.bytes() + (layer.pages() > 1 ? layer.pages() : 0);
}

}  // namespace

Bloom::Layer::Layer(const LayerState& initial, std::size_t rank)
    : state{initial},
      memory{bytes_with_marks(initial.geometry)},
      rank_in_generation{static_cast<std::uint8_t>(rank)} {}

void Bloom::Layer::reuse(std::uint64_t generation) {
  state = {.geometry = state.geometry, .generation = generation};
  memory.clear(bytes_with_marks(state.geometry));
  changed_pages = 0;
  faulted_huge_pages = 0;
  only_page_changed = {};
}

bool Bloom::needs_faults(std::size_t keys) const {
  if (layers_.empty()) return false;
  const Layer& newest = layers_.back();
  const std::uint64_t huge_pages =
      std::min<std::uint64_t>(newest.state.geometry.bytes() / ZeroedMemory::huge_page_bytes, UINT16_MAX);
  return newest.faulted_huge_pages < huge_pages && huge_pages <= keys;
}

void Bloom::fault_in() {
  expect(needs_faults(UINT16_MAX), "a huge page that is not faulted in");
  layers_.back().memory.fault_in(layers_.back().faulted_huge_pages++);
}

void Bloom::start(const LayerGeometry& first) {
  expect(layers_.empty() && first.valid(), "no layers yet, and a valid geometry");
  const std::uint32_t generations = first.type == Type::rolling ? live_generations : 1;
  std::vector<Layer> layers;
  layers.reserve(generations);
  for (std::uint32_t generation = 0; generation < generations; ++generation) {
    layers.emplace_back(LayerState{.geometry = first, .generation = generation}, 0);
  }
  layers_ = std::move(layers);
}

void Bloom::add_layer(const LayerState& layer) {
  expect(layer.geometry.valid(), "a valid geometry");
  expect(layers_.empty() || layer.geometry.type == type(), "a layer of the partition's type");
  LayerState state = layer;
  state.generation = std::max(layer.generation, generation());
  const std::size_t rank = layers_.empty() || state.generation > generation() ? 0 : layers_.back().rank() + 1;
  expect(rank < (layer.geometry.kind().can(Capability::grow) ? max_layers : 1),
         "no more layers than the type allows");
  layers_.emplace_back(state, rank);
}

void Bloom::rotate() {
  expect(type() == Type::rolling, "a rolling filter");
  const std::uint64_t oldest = layers_.front().state.generation;
  layers_.front().reuse(generation() + 1);
  std::ranges::rotate(layers_, layers_.begin() + 1);
  std::erase_if(layers_, [&](const Layer& layer) { return layer.state.generation == oldest; });
}

void Bloom::catch_up(std::span<const LayerState> layers) {
  if (!layers_.empty() && layers.front().generation > generation()) {
    std::erase_if(layers_, [](const Layer& layer) { return layer.rank() > 0; });
    std::uint64_t next = layers.front().generation;
    for (Layer& layer : layers_) layer.reuse(next++);
  }
  while (!layers_.empty() && generation() < layers.back().generation) rotate();

  const std::vector<std::uint32_t> numbers = layer_numbers(layers);
  for (std::size_t at = 0; at < layers.size(); ++at) {
    const LayerState& given = layers[at];
    if (!layers_.empty() && given.generation < layers_.front().state.generation) continue;
    const std::size_t position = position_of(numbers[at]);
    if (position == layers_.size()) {
      const auto newer = [&](const Layer& layer) { return layer.state.generation > given.generation; };
      layers_.insert(std::ranges::find_if(layers_, newer), Layer{given, numbers[at] % max_layers});
    } else {
      raise_count(position, given.count);
      LayerState& state = layers_[position].state;
      state.renewed = std::max(state.renewed, given.renewed);
    }
  }
}

Type Bloom::type() const { return layers_.empty() ? Type::bloom : layers_.front().state.geometry.type; }

std::uint64_t Bloom::generation() const { return layers_.empty() ? 0 : layers_.back().state.generation; }

std::vector<LayerState> Bloom::layers() const {
  std::vector<LayerState> states(layers_.size());
  std::ranges::transform(layers_, states.begin(), &Layer::state);
  return states;
}

std::vector<LayerState> Bloom::newest_layers() const {
  std::vector<LayerState> states = layers();
  states.erase(states.begin(), states.begin() + static_cast<std::ptrdiff_t>(first_of_newest()));
  return states;
}

std::uint64_t Bloom::bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) {
    total += layer.state.geometry.bytes();
  }
  return total;
}

std::uint64_t Bloom::borrowed_bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) {
    if (layer.memory.is_borrowed()) total += layer.state.geometry.bytes();
  }
  return total;
}

std::uint64_t Bloom::count() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) {
    total += layer.state.count - layer.state.renewed;
  }
  return total;
}

double Bloom::estimated_error_rate() const {
  double rate = 0;
  for (const Layer& layer : layers_) {
    rate += (1 - rate) * filter::estimated_error_rate(layer.state.geometry, layer.state.count);
  }
  return rate;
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
  for (Layer& layer : layers_) {
    for (std::uint32_t page = 0; layer.changed_pages > 0; ++page) {
      std::byte& mark = layer.page_changed()[page];
      if (mark != std::byte{0}) {
        pages.push_back({.layer = layer.number(), .page = page});
        mark = std::byte{0};
        --layer.changed_pages;
      }
    }
  }
  if (!layers_.empty() && layers_.back().number() < layers_.front().number()) std::ranges::sort(pages);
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

std::span<std::byte> Bloom::change_page(PageId id) {
  const std::span<std::byte> memory = page_memory(id);
  expect(!memory.empty(), "a page of the partition");
  Layer& layer = layers_[position_of(id.layer)];
  if (std::exchange(layer.page_changed()[id.page], std::byte{1}) == std::byte{0}) {
    ++layer.changed_pages;
  }
  return memory;
}

void Bloom::merge_page(PageId id, std::span<const std::byte> bytes) {
  const std::span<std::byte> memory = change_page(id);
  expect(memory.size() == bytes.size(), "a whole page");
  for (std::size_t at = 0; at < memory.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t held = 0;
    std::uint64_t given = 0;
    std::memcpy(&held, &memory[at], sizeof held);
    std::memcpy(&given, &bytes[at], sizeof given);
    held |= given;
    std::memcpy(&memory[at], &held, sizeof held);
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
    const auto& [geometry, count, generation, renewed] = layer.state;
    const std::array<std::uint64_t, 6> fields{digest,
                                              geometry.blocks,
                                              geometry.capacity,
                                              geometry.blocks_per_key,
                                              count,
                                              layer.memory.is_borrowed()
                                                  ? hash_by_pages(layer.memory, geometry.bytes())
                                                  : XXH3_64bits(layer.memory.data(), geometry.bytes())};
    digest = XXH3_64bits(fields.data(), sizeof fields);
    if (geometry.type == Type::bloom) continue;
    const std::array more{digest, static_cast<std::uint64_t>(geometry.type), generation, renewed};
    digest = XXH3_64bits(more.data(), sizeof more);
  }
  return digest;
}

std::size_t Bloom::first_of_newest() const {
  return layers_.empty() ? 0 : layers_.size() - 1 - layers_.back().rank();
}

std::size_t Bloom::position_of(std::uint32_t number) const {
  return static_cast<std::size_t>(std::ranges::find(layers_, number, &Layer::number) - layers_.begin());
}

std::span<std::byte> Bloom::page_memory(PageId id) const {
  const std::size_t position = position_of(id.layer);
  if (position == layers_.size() || id.page >= layers_[position].state.geometry.pages()) {
    return {};
  }
  const Layer& layer = layers_[position];
  layer.memory.will_touch(1);
  const std::size_t start = id.page * page_bytes;
  return {layer.memory.data() + start,
          std::min<std::size_t>(page_bytes, layer.state.geometry.bytes() - start)};
}

}  // namespace bloomery::filter
