#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

// Tests `mask_bytes` bytes at once, in each instruction set of filter::Kernel. Bit i of a result is for byte
// i. `first` gives the number of the lowest bit of a mask, or with no branch any number for an empty one.
// `equal` finds one value. `unprintable` finds control characters below the space, and all that is not ASCII.
namespace bloomery::api {

constexpr std::size_t mask_bytes = 64;

struct PortableMasks {
  static std::uint32_t first(std::uint64_t mask) {
    return static_cast<std::uint32_t>(std::countr_zero(mask | (std::uint64_t{1} << 63)));
  }

  static std::uint64_t equal(const char* bytes, char wanted) {
    return where(bytes, [wanted](char byte) { return byte == wanted; });
  }

  static std::uint64_t unprintable(const char* bytes) {
    return where(bytes, [](char byte) { return static_cast<signed char>(byte) < ' '; });
  }

 private:
  static std::uint64_t where(const char* bytes, auto holds) {
    std::array<std::uint8_t, mask_bytes> flags{};
    for (std::size_t at = 0; at < mask_bytes; ++at) flags[at] = holds(bytes[at]);
    std::uint64_t mask = 0;
#pragma GCC unroll 8
    for (std::size_t at = 0; at < mask_bytes; at += 8) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, &flags[at], sizeof eight);
      // The product gathers the low bit of each byte in its top byte.
      mask |= ((eight * 0x0102040810204080) >> 56) << at;
    }
    return mask;
  }
};

#if defined(__x86_64__)

struct Avx2Masks {
  [[gnu::target("bmi")]] static std::uint32_t first(std::uint64_t mask) {
    return static_cast<std::uint32_t>(_tzcnt_u64(mask));
  }

  [[gnu::target("avx2")]] static std::uint64_t equal(const char* bytes, char wanted) {
    const __m256i all = _mm256_set1_epi8(wanted);
    return join(_mm256_cmpeq_epi8(half(bytes, 0), all), _mm256_cmpeq_epi8(half(bytes, 1), all));
  }

  [[gnu::target("avx2")]] static std::uint64_t unprintable(const char* bytes) {
    const __m256i spaces = _mm256_set1_epi8(' ');
    return join(_mm256_cmpgt_epi8(spaces, half(bytes, 0)), _mm256_cmpgt_epi8(spaces, half(bytes, 1)));
  }

 private:
  [[gnu::target("avx2")]] static __m256i half(const char* bytes, std::size_t which) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes) + which);
  }

  [[gnu::target("avx2")]] static std::uint64_t join(__m256i low, __m256i high) {
    return static_cast<std::uint32_t>(_mm256_movemask_epi8(low)) |
           (std::uint64_t{static_cast<std::uint32_t>(_mm256_movemask_epi8(high))} << 32);
  }
};

struct Avx512Masks {
  static std::uint32_t first(std::uint64_t mask) { return Avx2Masks::first(mask); }

  [[gnu::target("avx512bw")]] static std::uint64_t equal(const char* bytes, char wanted) {
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(wanted));
  }

  [[gnu::target("avx512bw")]] static std::uint64_t unprintable(const char* bytes) {
    return _mm512_cmplt_epi8_mask(_mm512_loadu_si512(bytes), _mm512_set1_epi8(' '));
  }
};

#else

using Avx2Masks = PortableMasks;
using Avx512Masks = PortableMasks;

#endif

}  // namespace bloomery::api
