#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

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

// Writes the piece that ends at each bit of `masks`, which are those of the blocks from `block` on, and
// returns the end. The piece there, as at `out` before, tells where the next begins. `AtOnce` more are
// spoilt.
template <class Masks, std::size_t SeparatorBytes, int AtOnce>
std::string_view* write_pieces(std::span<const std::uint64_t> masks, const char* block,
                               std::string_view* out) {
  for (std::uint64_t mask : masks) {
    std::string_view* const end = out + std::popcount(mask);
    const char* start = out->data();
    do {
#pragma GCC unroll 8
      for (int step = 0; step < AtOnce; ++step, mask &= mask - 1) {
        const char* const next = block + 1 + Masks::first(mask);
        *out++ = {start, static_cast<std::size_t>(next - start) - SeparatorBytes};
        start = next;
      }
    } while (mask != 0);
    *out = {start, 0};  // NOLINT(bugprone-string-constructor): it keeps where the next piece starts
    out = end;
    block += mask_bytes;
  }
  return out;
}

// Cuts a part of a padded body at its separators, and appends the pieces. `last_bytes(block, inside)` is run
// on each block in order, and returns the last byte of each separator among those `inside` the text.
// `goes_on()` is asked now and then, and may change the pieces so far. False, at once, if it is.
template <class Masks, std::size_t SeparatorBytes>
[[nodiscard]] bool cut_at_separators(std::string_view text, std::vector<std::string_view>& pieces,
                                     auto last_bytes, auto goes_on) {
  constexpr std::size_t most_blocks = 32;
  constexpr int most_at_once = 8;
  // Both are filled before they are read.
  std::array<std::uint64_t, most_blocks> masks;  // NOLINT(*-member-init)
  alignas(std::string_view)
      std::array<std::byte, (most_blocks * mask_bytes + most_at_once + 1) * sizeof(std::string_view)>
          room;  // NOLINT(*-member-init)
  auto* const first = reinterpret_cast<std::string_view*>(room.data());
  *first = text.substr(0, 0);
  for (std::size_t done = 0; done < text.size(); done += most_blocks * mask_bytes) {
    const std::string_view part = text.substr(done, most_blocks * mask_bytes);
    std::size_t blocks = 0;
    std::size_t count = 0;
    const auto scan = [&](std::uint64_t inside) {
      masks[blocks] = last_bytes(part.data() + blocks * mask_bytes, inside);
      count += static_cast<std::size_t>(std::popcount(masks[blocks++]));
    };
    while (blocks < part.size() / mask_bytes) scan(~std::uint64_t{0});
    if (const std::size_t left = part.size() % mask_bytes; left > 0) scan((std::uint64_t{1} << left) - 1);

    // As many at once as suit nearly every block.
    const auto found = std::span{masks}.first(blocks);
    std::string_view* const end =
        4 * count <= 5 * blocks ? write_pieces<Masks, SeparatorBytes, 2>(found, part.data(), first)
        : 4 * count <= 15 * blocks
            ? write_pieces<Masks, SeparatorBytes, 4>(found, part.data(), first)
            : write_pieces<Masks, SeparatorBytes, most_at_once>(found, part.data(), first);
    pieces.insert(pieces.end(), first, end);
    *first = *end;
    if (!goes_on()) return false;
  }
  pieces.emplace_back(first->data(), text.data() + text.size());
  return goes_on();
}

}  // namespace bloomery::api
