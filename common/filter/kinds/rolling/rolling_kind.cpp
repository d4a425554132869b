#include "common/filter/core/layered_pieces.hpp"
#include "common/filter/kinds/bloom/bloom_state.hpp"
#include "common/filter/kinds/table.hpp"

namespace bloomery::filter {
namespace {

class RollingState : public BloomState {
 public:
  using BloomState::BloomState;

  void rotate(const std::optional<LayerGeometry>& first) final {
    const std::uint64_t oldest = layers_.front().state.generation;
    const LayerGeometry dropped = layers_.front().state.geometry;
    restart(layers_.front(), first.value_or(dropped).over(dropped.span()),
            layers_.back().state.generation + 1);
    std::ranges::rotate(layers_, layers_.begin() + 1);
    std::erase_if(layers_, [&](const Layer& layer) { return layer.state.generation == oldest; });
  }

  void catch_up(std::span<const LayerState> layers) final {
    if (layers.front().generation > layers_.back().state.generation) {
      std::erase_if(layers_, [](const Layer& layer) { return layer.rank > 0; });
      std::uint64_t next = layers.front().generation;
      for (Layer& layer : layers_) restart(layer, layer.state.geometry, next++);
    }
    while (layers_.back().state.generation < layers.back().generation) rotate({});
    for (Layer& own : layers_) {
      const auto given = std::ranges::find(layers, own.state.generation, &LayerState::generation);
      if (own.rank == 0 && given != layers.end() && given->geometry != own.state.geometry &&
          layered::is_blank(*this, own.number()))
        restart(own, given->geometry, given->generation);
    }
    BloomState::catch_up(layers);
  }

 private:
  // Makes it the empty first layer of this generation.
  static void restart(Layer& layer, const LayerGeometry& geometry, std::uint64_t generation) {
    const LayerState empty{.geometry = geometry, .generation = generation};
    if (geometry != layer.state.geometry) {
      layer = Layer{empty, 0};
      return;
    }
    layer.state = empty;
    layer.memory.clear();
  }

  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) final {
    const std::size_t answered = BloomState::add_until_full(hashes, answers, overfill);
    for (std::size_t first = 0; first < answered; first += chunk_keys) {
      const std::size_t count = std::min(chunk_keys, answered - first);
      note_renewals(hashes.subspan(first, count), answers.subspan(first, count));
    }
    return answered;
  }

  // Turns `yes` into `no` for each key that an older generation holds.
  void note_renewals(std::span<const KeyHash> hashes, std::span<Answer> answers) {
    const Candidates taken{hashes, answers, Answer::yes};
    // Newest first, so that a key is struck off where it was last counted.
    std::array<Answer, chunk_keys> held{};
    const std::span held_now = std::span{held}.first(taken.count);
    std::uint64_t held_before = 0;
    for (std::size_t position = layers_.size() - newest_generation().size(); position-- > 0;) {
      LayerState& state = layers_[position].state;
      check_layers({&layers_[position], 1}, taken.kept(), held);
      const auto total = static_cast<std::uint64_t>(std::ranges::count(held_now, Answer::yes));
      state.renewed = std::min(state.count, state.renewed + total - held_before);
      held_before = total;
    }
    for (std::size_t i = 0; i < taken.count; ++i) {
      answers[taken.positions[i]] = held[i] == Answer::yes ? Answer::no : Answer::yes;
    }
  }
};

// A ring of generations, each a Bloom filter that can grow.
class RollingKind final : public BitsKind {
 public:
  using BitsKind::BitsKind;

 private:
  [[nodiscard]] Type type() const override { return Type::rolling; }
  [[nodiscard]] Capability capabilities() const override { return of_layout() | Capability::rotate; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::renews; }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<RollingState>, layers};
  }
};
constexpr RollingKind the_rolling_kind{KindId::rolling, Layout::scattered};
constexpr RollingKind the_ordered_rolling_kind{KindId::ordered_rolling, Layout::ordered};

}  // namespace

constinit const FilterKind& rolling_kind = the_rolling_kind;
constinit const FilterKind& ordered_rolling_kind = the_ordered_rolling_kind;

}  // namespace bloomery::filter
