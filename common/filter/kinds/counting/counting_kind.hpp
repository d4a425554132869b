#pragma once

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

// It cannot grow: in layers of counters, a remove could not tell a key's own layer from a false positive in
// another.
class CountingKind final : public FilterKind {
  [[nodiscard]] Type type() const override { return Type::counting; }
  [[nodiscard]] std::string_view name() const override { return "counting"; }
  [[nodiscard]] Capability capabilities() const override { return Capability::remove | Capability::merge; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::counts; }
  [[nodiscard]] bool only_sets_bits() const override { return false; }
  [[nodiscard]] const Hashing& hashing() const override { return xxh3_hashing; }
  [[nodiscard]] const LayerModel& model() const override;
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override;
};

}  // namespace bloomery::filter
