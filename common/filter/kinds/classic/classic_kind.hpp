#pragma once

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

// The textbook Bloom filter, with Guava's hash and bits.
class ClassicKind final : public FilterKind {
  [[nodiscard]] Type type() const override { return Type::classic; }
  [[nodiscard]] std::string_view name() const override { return "classic"; }
  [[nodiscard]] Capability capabilities() const override { return Capability::merge | Capability::guava; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::changes_nothing; }
  [[nodiscard]] bool only_sets_bits() const override { return true; }
  [[nodiscard]] const Hashing& hashing() const override;
};

}  // namespace bloomery::filter
