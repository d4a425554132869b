#include "common/filter/core/layered_state.hpp"

#include <xxhash.h>

#include <cstring>

#include "common/filter/core/layered_pieces.hpp"
#include "common/filter/core/window.hpp"

namespace bloomery::filter {

LayerView Layer::view() const {
  const Blocks held = window(state.geometry);
  return {.bits = memory.data(),
          .page_changed = memory.marks(),
          .blocks = state.geometry.blocks,
          .first_block = held.first,
          .held_blocks = held.size(),
          .first_salt = first_salt(rank),
          .blocks_per_key = state.geometry.blocks_per_key,
          .ordered = state.geometry.kind().can(Capability::split)};
}

std::span<std::byte> Layer::page(std::uint32_t index) const {
  const std::uint32_t first = first_page(state.geometry);
  return index >= first ? memory.page(index - first) : std::span<std::byte>{};
}

std::size_t Layer::record(const AddProgress& progress) {
  state.count += progress.taken;
  memory.note_marked(progress.newly_changed_pages);
  return progress.answered;
}

LayeredState::LayeredState(std::span<const LayerState> layers) {
  layers_.reserve(layers.size());
  for (const LayerState& layer : layers) append(layer);
}

std::uint64_t LayeredState::room() const {
  const LayerState& last = layers_.back().state;
  return last.geometry.room(last.count);
}

Shortage LayeredState::shortage(const Goal& goal, std::span<const KeyHash> /*unsettled*/) const {
  if (room() > 0) return Shortage::none;
  const Layer& last = layers_.back();
  return next_layer(goal, last.rank + 1U, last.state.geometry) ? Shortage::memory : Shortage::capacity;
}

Growth LayeredState::growth(const Goal& goal, std::uint64_t keys, std::uint64_t most_bytes) const {
  Growth growth;
  LayerGeometry last = layers_.back().state.geometry;
  for (std::uint64_t room = 0; room < keys; room += last.limit()) {
    const std::size_t index = layers_.back().rank + 1U + growth.layers.size();
    auto next = next_layer(goal, index, last);
    if (next && next->bytes() > most_bytes - growth.bytes) {
      next = next_layer(goal, index, last, most_bytes - growth.bytes);
      if (next && next->bytes() < bytes() / least_growth_share) break;
    }
    if (!next) break;
    growth.bytes += next->bytes();
    growth.layers.push_back(last = *next);
  }
  return growth;
}

void LayeredState::grow(const LayerState& layer) {
  expect(layer.geometry.kind_id == kind_id(), "a layer of the partition's type");
  append(layer);
}

void LayeredState::append(LayerState layer) {
  expect(layer.geometry.valid(), "a valid geometry");
  if (!layers_.empty()) layer.geometry = layer.geometry.over(layers_.front().state.geometry.span());
  std::size_t rank = 0;
  if (!layers_.empty() && layer.generation <= layers_.back().state.generation) {
    layer.generation = layers_.back().state.generation;
    rank = layers_.back().rank + 1U;
  }
  expect(rank < layer.geometry.kind().most_layers(), "no more layers than the type allows");
  layers_.emplace_back(layer, rank);
}

void LayeredState::catch_up(std::span<const LayerState> layers) {
  const std::vector<std::uint32_t> numbers = layer_numbers(layers);
  for (std::size_t at = 0; at < layers.size(); ++at) {
    const LayerState& given = layers[at];
    expect(given.geometry.kind_id == kind_id(), "layers of the partition's type");
    if (!layers_.empty() && given.generation < layers_.front().state.generation) continue;
    if (const auto own = std::ranges::find(layers_, numbers[at], &Layer::number); own != layers_.end()) {
      expect(given.count <= own->state.geometry.capacity, "a count within the layer's capacity");
      own->state.count = std::max(own->state.count, given.count);
      own->state.renewed = std::max(own->state.renewed, given.renewed);
    } else {
      const auto newer = [&](const Layer& layer) { return layer.state.generation > given.generation; };
      layers_.insert(std::ranges::find_if(layers_, newer), Layer{given, numbers[at] % max_layers});
    }
  }
}

std::vector<LayerState> LayeredState::layers() const {
  std::vector<LayerState> states(layers_.size());
  std::ranges::transform(layers_, states.begin(), &Layer::state);
  return states;
}

std::span<Layer> LayeredState::newest_generation() {
  return std::span{layers_}.last(layers_.empty() ? 0 : layers_.back().rank + 1U);
}

void LayeredState::check(std::span<const KeyHash> hashes, std::span<Answer> answers) const {
  in_steps(hashes, answers, [this](auto some, auto slots) { check_in(layers_, some, slots); });
}

void LayeredState::check_in(std::span<const Layer> layers, std::span<const KeyHash> hashes,
                            std::span<Answer> answers) const {
  std::fill(answers.begin(), answers.end(), Answer::no);
  if (!layers.empty()) check_layers(layers, hashes, answers);
}

std::size_t LayeredState::add(std::span<const KeyHash> hashes, std::span<Answer> answers, Overfill overfill) {
  std::size_t unsettled = 0;
  in_steps(hashes, answers, [&](std::span<const KeyHash> some, std::span<Answer> slots) {
    const std::size_t answered = add_until_full(some, slots, overfill);
    if (answered == slots.size()) return;
    slots = slots.subspan(answered);
    // An add that should count and did not must not be acknowledged: a later remove would take another's
    // count.
    const bool counts = kind_of(kind_id()).repeated_add() == RepeatedAdd::counts;
    check_in(counts ? std::span<Layer>{} : newest_generation(), some.subspan(answered * hash_width()), slots);
    for (Answer& answer : slots) {
      answer = answer == Answer::yes ? Answer::no : Answer::unsettled;
      unsettled += answer == Answer::unsettled ? 1 : 0;
    }
  });
  return unsettled;
}

std::uint64_t LayeredState::bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) total += layer.memory.size();
  return total;
}

std::uint64_t LayeredState::borrowed_bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) total += layer.memory.is_borrowed() ? layer.memory.size() : 0;
  return total;
}

std::uint64_t LayeredState::changed_bytes() const {
  std::uint64_t total = 0;
  for (const Layer& layer : layers_) total += layer.memory.changed_bytes();
  return total;
}

std::vector<PageId> LayeredState::take_changed_pages() {
  std::vector<PageId> pages;
  // Reserved first, so that no mark is cleared by a call that then runs out of memory.
  pages.reserve(changed_bytes() / page_bytes + layers_.size());
  for (Layer& layer : layers_) {
    const std::size_t before = pages.size();
    layer.memory.take_changed_pages(layer.number(), pages);
    for (PageId& id : std::span{pages}.subspan(before)) id.page += first_page(layer.state.geometry);
  }
  if (!layers_.empty() && layers_.back().number() < layers_.front().number()) std::ranges::sort(pages);
  return pages;
}

std::span<std::byte> LayeredState::find_page(PageId id) const {
  const auto layer = std::ranges::find(layers_, id.layer, &Layer::number);
  return layer != layers_.end() ? layer->page(id.page) : std::span<std::byte>{};
}

bool LayeredState::restore_page(PageId id, std::span<const std::byte> bytes) {
  const std::span<std::byte> memory = find_page(id);
  if (memory.empty() || memory.size() != bytes.size()) return false;
  std::ranges::copy(bytes, memory.begin());
  return true;
}

std::span<std::byte> LayeredState::change_page(PageId id, std::size_t bytes) {
  const std::span<std::byte> page = find_page(id);
  expect(!page.empty() && page.size() == bytes, "a whole page of the partition");
  Layer& layer = *std::ranges::find(layers_, id.layer, &Layer::number);
  std::byte& mark = layer.memory.marks()[id.page - first_page(layer.state.geometry)];
  if (std::exchange(mark, std::byte{1}) == std::byte{0}) layer.memory.note_marked(1);
  return page;
}

void LayeredState::load_page(PageId id, std::span<const std::byte> bytes) {
  const std::span<std::byte> memory = change_page(id, bytes.size());
  for (std::size_t at = 0; at < memory.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t held = 0;
    std::uint64_t given = 0;
    std::memcpy(&held, &memory[at], sizeof held);
    std::memcpy(&given, &bytes[at], sizeof given);
    held |= given;
    std::memcpy(&memory[at], &held, sizeof held);
  }
}

Cut LayeredState::cut(PageId from, std::uint32_t max_pages) const {
  return layered::cut(*this, from, max_pages);
}

std::optional<std::uint64_t> LayeredState::bytes_to_load(const Piece& piece) const {
  return layered::bytes_to_load(*this, piece);
}

void LayeredState::load(const Piece& piece) { layered::load(*this, piece); }

std::vector<std::uint64_t> LayeredState::keys_gained(const Piece& piece) const {
  return layered::keys_gained(*this, piece);
}

bool LayeredState::unite(const Piece& piece, Overfill overfill) {
  return layered::unite(*this, piece, overfill);
}

void LayeredState::unite_whole(const PieceStore& other, std::span<const std::uint64_t> gained) {
  layered::unite_whole(*this, dynamic_cast<const LayeredState&>(other), gained);
}

std::uint64_t LayeredState::digest() const {
  std::uint64_t digest = 0;
  for (const Layer& layer : layers_) {
    const auto& [geometry, count, generation, renewed] = layer.state;
    const std::array<std::uint64_t, 6> fields{
        digest, geometry.blocks, geometry.capacity, geometry.blocks_per_key, count, layer.memory.digest()};
    digest = XXH3_64bits(fields.data(), sizeof fields);
    if (geometry.kind_id == KindId{}) continue;  // stored digests of the first kind end here
    const std::array more{digest, static_cast<std::uint64_t>(geometry.kind_id), generation, renewed};
    digest = XXH3_64bits(more.data(), sizeof more);
    if (geometry.depth == 0) continue;
    const std::array<std::uint64_t, 3> span{digest, geometry.depth, geometry.prefix};
    digest = XXH3_64bits(span.data(), sizeof span);
  }
  return digest;
}

}  // namespace bloomery::filter
