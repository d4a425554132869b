#pragma once

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/kinds/bloom/blocked_model.hpp"
#include "common/filter/kinds/bloom/bloom_state.hpp"

namespace bloomery::filter {

// A blocked Bloom filter that grows by layers.
class BloomKind final : public FilterKind {
  [[nodiscard]] Type type() const override { return Type::bloom; }
  [[nodiscard]] std::string_view name() const override { return "bloom"; }
  [[nodiscard]] Capability capabilities() const override { return Capability::grow | Capability::merge; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::changes_nothing; }
  [[nodiscard]] bool only_sets_bits() const override { return true; }
  [[nodiscard]] const Hashing& hashing() const override { return xxh3_hashing; }
  [[nodiscard]] const LayerModel& model() const override { return blocked_bits(); }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override {
    return {std::in_place_type<BloomState>, layers};
  }
};

}  // namespace bloomery::filter
