#pragma once

#include "common/filter/core/filter_kind.hpp"

namespace bloomery::filter {

// A block is one 64-bit word. The limits are what Guava's file has room for.
constexpr std::size_t classic_block_bytes = 8;
constexpr std::uint64_t max_classic_blocks = (std::uint64_t{1} << 31) - 1;
constexpr std::uint32_t max_classic_hashes = 255;

// The textbook Bloom filter, with Guava's hash and bits.
class ClassicKind final : public FilterKind {
  [[nodiscard]] Type type() const override { return Type::classic; }
  [[nodiscard]] std::string_view name() const override { return "classic"; }
  [[nodiscard]] Capability capabilities() const override { return Capability::merge | Capability::guava; }
  [[nodiscard]] RepeatedAdd repeated_add() const override { return RepeatedAdd::changes_nothing; }
  [[nodiscard]] bool only_sets_bits() const override { return true; }
  [[nodiscard]] const Hashing& hashing() const override;
  [[nodiscard]] const LayerModel& model() const override;
  [[nodiscard]] AnyState make_state(std::span<const LayerState> layers) const override;
};

}  // namespace bloomery::filter
