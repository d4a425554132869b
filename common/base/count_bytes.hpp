#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

namespace bloomery {

// std::count_if for items of one byte, in blocks of a fixed size that the compiler makes vectors of.
template <class Bytes, class Predicate>
[[nodiscard]] std::size_t count_bytes(const Bytes& bytes, Predicate matches) {
  constexpr std::size_t block = 128;
  std::span rest{bytes.data(), bytes.size()};
  std::size_t total = 0;
  for (; rest.size() >= block; rest = rest.subspan(block)) {
    std::uint8_t some = 0;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < block; ++at) some += static_cast<std::uint8_t>(matches(rest[at]));
    total += some;
  }
  return total + static_cast<std::size_t>(std::ranges::count_if(rest, matches));
}

}  // namespace bloomery
