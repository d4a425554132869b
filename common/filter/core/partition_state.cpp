#include "common/filter/core/partition_state.hpp"

#include <algorithm>

#include "common/filter/core/expect.hpp"
#include "common/filter/core/filter_kind.hpp"
#include "common/filter/core/merge.hpp"

namespace bloomery::filter {

void PieceStore::for_each_piece(const std::function<void(Piece&)>& visit) const {
  constexpr std::uint32_t pages = 16;
  for (std::optional<PageId> next = PageId{}; next;) {
    Cut part = cut(*next, pages);
    if (part.piece.adds_to_copy()) visit(part.piece);
    next = part.next;
  }
}

Patch PieceStore::patch_for(std::span<const KeyHash> /*hashes*/, Span /*span*/) const {
  expect(false, "a kind that splits");
  return {};
}

void PieceStore::apply(const Patch& /*patch*/) { expect(false, "a kind that splits"); }

std::vector<KeyHash> unsettled_hashes(std::span<const KeyHash> hashes, std::span<const Answer> answers) {
  std::vector<KeyHash> open;
  for (std::size_t hash = 0; hash < hashes.size(); ++hash) {
    if (answers[hash * answers.size() / hashes.size()] == Answer::unsettled) open.push_back(hashes[hash]);
  }
  return open;
}

std::size_t PartitionState::add_unsettled(std::span<const KeyHash> hashes, std::span<Answer> answers,
                                          Overfill overfill) {
  std::vector<Answer> fresh(static_cast<std::size_t>(std::ranges::count(answers, Answer::unsettled)));
  if (fresh.empty()) return 0;
  const std::size_t left = add(unsettled_hashes(hashes, answers), fresh, overfill);
  auto next = fresh.begin();
  for (Answer& answer : answers) {
    if (answer == Answer::unsettled) answer = *next++;
  }
  return left;
}

void PartitionState::counts(std::span<const KeyHash> /*hashes*/, std::span<std::uint32_t> /*counts*/) const {
  expect(false, "a kind that counts");
}

void PartitionState::remove(std::span<const KeyHash> /*hashes*/, std::span<Answer> /*answers*/,
                            Overfill /*overfill*/) {
  expect(false, "a kind that removes");
}

void PartitionState::rotate(const std::optional<LayerGeometry>& /*first*/) {
  expect(false, "a kind that rotates");
}

bool PartitionState::has_room_for(const PartitionState& other, std::span<const std::uint64_t> gained) const {
  return union_fits(layers(), other.layers(), gained);
}

std::vector<LayerState> PartitionState::newest_layers() const {
  std::vector<LayerState> newest = layers();
  const std::uint64_t last = newest.empty() ? 0 : newest.back().generation;
  std::erase_if(newest, [last](const LayerState& layer) { return layer.generation < last; });
  return newest;
}

std::uint64_t PartitionState::generation() const {
  const std::vector<LayerState> all = layers();
  return all.empty() ? 0 : all.back().generation;
}

std::uint64_t PartitionState::count() const {
  std::uint64_t total = 0;
  for (const LayerState& layer : layers()) total += layer.count - layer.renewed;
  return total;
}

double PartitionState::estimated_error_rate() const {
  double rate = 0;
  for (const LayerState& layer : layers()) {
    rate += (1 - rate) * filter::estimated_error_rate(layer.geometry, layer.count);
  }
  return rate;
}

AnyState::AnyState() : AnyState{Goal{}.kind().make_state({})} {}

AnyState AnyState::start(const LayerGeometry& first) {
  std::vector<LayerState> layers(first.kind().generations());
  for (std::size_t at = 0; at < layers.size(); ++at) layers[at] = {.geometry = first, .generation = at};
  return first.kind().make_state(layers);
}

AnyState& AnyState::operator=(AnyState&& other) noexcept {
  if (this == &other) return *this;
  (*this)->~PartitionState();
  other->move_to(place_.data());
  return *this;
}

}  // namespace bloomery::filter
