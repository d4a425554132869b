#pragma once

#include "common/filter/core/filter_kind.hpp"
#include "common/filter/kinds/bloom/blocked_model.hpp"

namespace bloomery::filter {

// A ring of generations, each a Bloom filter that can grow.
class RollingKind final : public FilterKind {
  [[nodiscard]] Type type() const override { return Type::rolling; }
  [[nodiscard]] std::string_view name() const override { return "rolling"; }
  [[nodiscard]] Capability capabilities() const override { return Capability::grow | Capability::rotate; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::renews; }
  [[nodiscard]] bool only_sets_bits() const override { return true; }
  [[nodiscard]] const Hashing& hashing() const override { return xxh3_hashing; }
  [[nodiscard]] const LayerModel& model() const override { return blocked_bits(); }
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override;
};

}  // namespace bloomery::filter
