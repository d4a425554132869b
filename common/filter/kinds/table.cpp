#include <array>

#include "common/filter/kinds/bloom/bloom_kind.hpp"
#include "common/filter/kinds/classic/classic_kind.hpp"
#include "common/filter/kinds/counting/counting_kind.hpp"
#include "common/filter/kinds/rolling/rolling_kind.hpp"

namespace bloomery::filter {
namespace {

template <class Kind>
constexpr Kind instance{};

template <class... Kinds>
constexpr std::array<const FilterKind*, sizeof...(Kinds)> table_of{&instance<Kinds>...};

}  // namespace

std::span<const FilterKind* const> all_kinds() {
  return table_of<BloomKind, CountingKind, RollingKind, ClassicKind>;
}

}  // namespace bloomery::filter
