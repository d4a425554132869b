#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "common/net/http/message.hpp"

// Keys are short, so a call of memchr for each costs more than hashing it.
namespace bloomery::api {

constexpr std::size_t scan_bytes = 64;
static_assert(http::body_padding >= scan_bytes);

// A bit for each of `scan_bytes` bytes.
[[nodiscard]] inline std::uint64_t plain_matches(const char* bytes, char wanted) {
  std::uint64_t found = 0;
  for (std::size_t at = 0; at < scan_bytes; ++at) found |= std::uint64_t{bytes[at] == wanted} << at;
  return found;
}

[[nodiscard]] inline std::uint64_t matches(const char* bytes, char wanted) {
#if defined(__SSE2__)
  std::uint64_t found = 0;
#pragma GCC unroll 4
  for (std::size_t at = 0; at < scan_bytes; at += sizeof(__m128i)) {
    const __m128i part = _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes + at));
    found |= static_cast<std::uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(part, _mm_set1_epi8(wanted)))) << at;
  }
  return found;
#else
  return plain_matches(bytes, wanted);
#endif
}

// Gives `visit` the offsets of each `wanted` in a part of a padded body, a span at a time and in order. Every
// span but the last has an even size. False, at once, if a visit is.
template <class Visit>
[[nodiscard]] bool visit_offsets(char wanted, std::string_view text, Visit visit) {
  constexpr std::size_t enough = 256;
  std::array<std::uint32_t, enough + scan_bytes> offsets;  // NOLINT(*-member-init): filled before it is read
  std::uint32_t* end = offsets.data();
  for (std::uint32_t block = 0; block < text.size(); block += scan_bytes) {
    std::uint64_t found = matches(&text[block], wanted);
    if (const std::size_t left = text.size() - block; left < scan_bytes) [[unlikely]] {
      found &= (std::uint64_t{1} << left) - 1;
    }
    for (; found != 0; found &= found - 1)
      *end++ = block + static_cast<std::uint32_t>(std::countr_zero(found));
    if (end < offsets.data() + enough) continue;
    if (!visit(std::span{offsets}.first(enough))) return false;
    end = std::copy(offsets.data() + enough, end, offsets.data());
  }
  return visit(std::span{offsets.data(), end});
}

}  // namespace bloomery::api
