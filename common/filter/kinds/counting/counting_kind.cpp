#include "common/filter/kinds/counting/counting_kind.hpp"

#include "common/filter/core/layered_state.hpp"
#include "common/filter/kinds/bloom/blocked_model.hpp"
#include "common/filter/kinds/counting/counting_kernel.hpp"

namespace bloomery::filter {
namespace {

// Every add increments, so no key goes uncounted.
class BlockedCounters final : public BlockedModel {
 public:
  constexpr BlockedCounters() : BlockedModel{counting_block_bytes, counters_per_word} {}

  [[nodiscard]] std::uint64_t settings_gained(std::span<const std::byte> /*held*/,
                                              std::span<const std::byte> given) const override {
    return sum_of_counters(given) << fraction_bits;
  }
  [[nodiscard]] std::uint64_t uncounted(const LayerGeometry& /*layer*/,
                                        std::uint64_t /*rate*/) const override {
    return 0;
  }
  [[nodiscard]] double keys_met(std::uint64_t count, double /*rate*/) const override {
    return static_cast<double>(count);
  }
};

class CountingState : public LayeredState {
 public:
  using LayeredState::LayeredState;

  void remove(std::span<const KeyHash> hashes, std::span<Answer> answers) final {
    Layer& layer = layers_.front();
    in_steps(hashes, answers, [&](auto some, auto slots) {
      const AddProgress progress = decrement_counters(layer.view(), some, slots);
      layer.state.count -= std::min(layer.state.count, progress.taken);
      layer.memory.note_marked(progress.newly_changed_pages);
    });
  }

  void rotate() final { expect(false, "a kind that rotates"); }
  void prefetch(std::span<const KeyHash> hashes) const final {
    prefetch_counters(layers_.front().view(), hashes);
  }
  void unite_page(PageId id, std::span<const std::byte> bytes) final {
    add_counters(change_page(id, bytes.size()), bytes);
  }

 private:
  void check_layer(const LayerView& layer, std::span<const KeyHash> hashes,
                   std::span<Answer> answers) const final {
    check_counters(layer, hashes, answers);
  }

  std::size_t add_until_full(std::span<const KeyHash> hashes, std::span<Answer> answers,
                             Overfill overfill) final {
    Layer& layer = layers_.front();
    const std::uint64_t room = layer.state.geometry.room(layer.state.count, overfill);
    return layer.record(increment_counters(layer.view(), room, hashes, answers));
  }
};

}  // namespace

const LayerModel& CountingKind::model() const {
  static constexpr BlockedCounters model;
  return model;
}

AnyState CountingKind::make_state(std::span<const LayerState> layers) const {
  return {std::in_place_type<CountingState>, layers};
}

}  // namespace bloomery::filter
