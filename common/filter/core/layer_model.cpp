#include "common/filter/core/layer_model.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace bloomery::filter {
namespace {

// The natural logarithm of a positive number, times 2^fraction_bits. Each squaring yields a binary digit.
std::uint64_t fixed_log(std::uint64_t value) {
  constexpr std::uint64_t ln2 = 0xb17217f7d1cf79ab;  // times 2^64
  const int zeros = std::countl_zero(value);
  auto log2 = static_cast<std::uint64_t>(63 - zeros);
  std::uint64_t mantissa = value << zeros;
  for (int digit = 0; digit < fraction_bits; ++digit) {
    const __uint128_t square = __uint128_t{mantissa} * mantissa;
    const auto carry = static_cast<unsigned>(square >> 127);
    log2 = 2 * log2 + carry;
    mantissa = static_cast<std::uint64_t>(square >> (63 + carry));
  }
  return static_cast<std::uint64_t>((__uint128_t{log2} * ln2) >> 64);
}

}  // namespace

// Setting n bits leaves exp(-n / bits) of them clear.
std::uint64_t LayerModel::settings_gained(std::span<const std::byte> held,
                                          std::span<const std::byte> given) const {
  std::uint64_t clear_before = 0;
  std::uint64_t clear_after = 0;
  for (std::size_t at = 0; at < given.size(); at += sizeof(std::uint64_t)) {
    std::uint64_t before = 0;
    std::uint64_t added = 0;
    if (!held.empty()) std::memcpy(&before, &held[at], sizeof before);
    std::memcpy(&added, &given[at], sizeof added);
    clear_before += static_cast<unsigned>(std::popcount(~before));
    clear_after += static_cast<unsigned>(std::popcount(~(before | added)));
  }
  return given.size() * CHAR_BIT *
         (fixed_log(std::max<std::uint64_t>(clear_before, 1)) -
          fixed_log(std::max<std::uint64_t>(clear_after, 1)));
}

}  // namespace bloomery::filter
