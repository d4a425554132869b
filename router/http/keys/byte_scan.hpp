#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "common/filter/core/kernel.hpp"
#include "common/net/http/message.hpp"
#include "router/http/keys/byte_masks.hpp"

// Finds where keys end, a block of bytes at a time. Nothing branches on a key's length, which the processor
// could not foresee.
namespace bloomery::api {

static_assert(http::body_padding >= mask_bytes);

// Moves each bit of the masks of consecutive blocks on to the next byte.
class NextByte {
 public:
  std::uint64_t operator()(std::uint64_t mask) { return 2 * mask + std::exchange(carry_, mask >> 63); }

 private:
  std::uint64_t carry_ = 0;
};

// Writes the offset of each bit, and returns the end. It may write `AtOnce` more beyond that.
template <class Masks, int AtOnce>
std::uint32_t* write_offsets(std::span<const std::uint64_t> masks, std::uint32_t first, std::uint32_t* out) {
  for (std::uint64_t mask : masks) {
    std::uint32_t* const end = out + std::popcount(mask);
    do {
#pragma GCC unroll 8
      for (int step = 0; step < AtOnce; ++step, mask &= mask - 1) *out++ = first + Masks::first(mask);
    } while (mask != 0);
    out = end;
    first += mask_bytes;
  }
  return out;
}

// Runs `mark(block, inside)` on each block of a part of a padded body, in order. `inside` has the bits of the
// bytes that are in `text`, and `mark` returns some of those. `visit` gets their offsets, a span at a time
// and in order. False, at once, if a visit is.
template <class Masks>
[[nodiscard]] bool visit_marks(std::string_view text, auto mark, auto visit) {
  constexpr std::size_t most_blocks = 64;
  constexpr int most_at_once = 8;
  // NOLINTBEGIN(*-member-init): both are filled before they are read
  std::array<std::uint64_t, most_blocks> masks;
  std::array<std::uint32_t, most_blocks * mask_bytes + most_at_once> offsets;
  // NOLINTEND(*-member-init)
  for (std::uint32_t first = 0; first < text.size(); first += most_blocks * mask_bytes) {
    const std::string_view part = text.substr(first, most_blocks * mask_bytes);
    std::size_t blocks = 0;
    std::size_t marks = 0;
    const auto scan = [&](std::uint64_t inside) {
      masks[blocks] = mark(part.data() + blocks * mask_bytes, inside);
      marks += static_cast<std::size_t>(std::popcount(masks[blocks++]));
    };
    while (blocks < part.size() / mask_bytes) scan(~std::uint64_t{0});
    if (const std::size_t left = part.size() % mask_bytes; left > 0) scan((std::uint64_t{1} << left) - 1);

    // Enough for nearly every block.
    const auto found = std::span{masks}.first(blocks);
    std::uint32_t* const end = 4 * marks <= 5 * blocks ? write_offsets<Masks, 2>(found, first, offsets.data())
                               : 2 * marks <= 7 * blocks
                                   ? write_offsets<Masks, 4>(found, first, offsets.data())
                                   : write_offsets<Masks, most_at_once>(found, first, offsets.data());
    if (!visit(std::span<const std::uint32_t>{offsets.data(), end})) return false;
  }
  return true;
}

}  // namespace bloomery::api
