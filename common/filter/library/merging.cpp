#include <algorithm>
#include <functional>
#include <map>

#include "common/filter/core/merge.hpp"
#include "common/filter/library/filter_state.hpp"

namespace bloomery::filter {
namespace {

void require_same_layers(const PartitionState& target, const std::vector<LayerState>& layers) {
  require(target.bytes_to_load({.layers = layers}).has_value(), FilterError::Code::incompatible,
          "geometry differs: the filters have grown layers of different sizes");
}

void require_counts_fit(std::span<const std::uint64_t> gained) {
  require(gained.front() < count_overflow, FilterError::Code::full, "a key's count would pass its top");
}

void require_room(bool fits) {
  require(fits, FilterError::Code::full, "the union would exceed the capacity, and with it the error_rate");
}

// The keys of one filter, divided as those of another are. It copies only where the two have split
// differently.
class Repartitioned {
 public:
  Repartitioned(const WholeFilter& source, const WholeFilter& model) : by_number_(model.tree.numbers()) {
    for (const std::uint32_t own : source.numbers) {
      const PartitionTree::Place place = source.tree.place_of(own);
      const std::vector<std::uint32_t> numbers = model.tree.partitions_in(place);
      if (model.tree.place_of(numbers.front()).span == place.span) {
        by_number_[numbers.front()] = &*source.partitions[own];
        continue;
      }
      for (const std::uint32_t number : numbers) {
        if (!copies_.contains(number))
          by_number_[number] = &*copies_.emplace(number, model.empty_partition(number)).first->second;
      }
      const FilterKind& kind = model.header.goal.kind();
      source.partitions[own]->for_each_piece([&](const Piece& piece) {
        for (const std::uint32_t number : numbers)
          take(kind, *copies_.at(number), kind.pages().reframe(piece, model.tree.place_of(number).span));
      });
      if (kind.can(Capability::resize)) continue;
      for (const std::uint32_t number : numbers)
        add_counts(*copies_.at(number), source.partitions[own]->layers(), model.tree.place_of(number).span);
    }
  }

  [[nodiscard]] const PartitionState& at(std::uint32_t number) const { return *by_number_[number]; }

 private:
  static void take(const FilterKind& kind, PartitionState& copy, Piece piece) {
    require_same_layers(copy, piece.layers);
    for (LayerState& layer : piece.layers) layer.count = 0;
    if (kind.repeated_add() != RepeatedAdd::counts) return copy.load(piece);
    // Two halves may each have counted keys of their own in the entry on their cut.
    if (copy.unite(piece)) return;
    require_counts_fit(copy.keys_gained(piece));
    require_room(false);
  }

  // A copy's counts are the sums of its parts', or its share of a wider partition's.
  static void add_counts(PartitionState& copy, const std::vector<LayerState>& given, Span span) {
    std::vector<LayerState> sums = layers_over(given, span);
    require_same_layers(copy, sums);
    const std::vector<LayerState> held = copy.layers();
    for (std::size_t at = 0; at < sums.size(); ++at) {
      const std::uint64_t more = std::min(sums[at].count, given[at].count);
      sums[at].count = std::min(more + (at < held.size() ? held[at].count : 0), sums[at].geometry.limit());
    }
    copy.load({.layers = sums});
  }

  std::map<std::uint32_t, AnyState> copies_;
  std::vector<const PartitionState*> by_number_;
};

}  // namespace

void Filter::merge(const Filter& other) {
  if (const auto obstacle = merge_obstacle(state_->header, other.state_->header)) {
    throw FilterError{FilterError::Code::incompatible, *obstacle};
  }
  require(&other != this, FilterError::Code::incompatible, "a filter cannot be merged into itself");
  const Repartitioned sources{*other.state_, *state_};
  std::vector<std::vector<std::uint64_t>> gains(state_->partitions.size());
  for (const std::uint32_t number : state_->numbers) {
    const PartitionState& target = *state_->partitions[number];
    const std::vector<LayerState> from = sources.at(number).layers();
    require_same_layers(target, from);
    std::vector<std::uint64_t>& gained = gains[number];
    gained.resize(from.size());
    sources.at(number).for_each_piece([&](const Piece& piece) {
      std::ranges::transform(gained, target.keys_gained(piece), gained.begin(), std::plus{});
    });
    require_counts_fit(gained);
    require_room(target.has_room_for(sources.at(number), gained));
  }
  for (const std::uint32_t number : state_->numbers)
    state_->partitions[number]->unite_whole(sources.at(number), gains[number]);
  state_->header.lost_keys_at = std::max(state_->header.lost_keys_at, other.state_->header.lost_keys_at);
}

}  // namespace bloomery::filter
