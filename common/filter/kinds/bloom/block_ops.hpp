#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "common/filter/core/geometry.hpp"

// What a kernel does to one block, in each instruction set. `holds` tells whether all the bits of a probe's
// pattern are set; `set` sets them and tells whether any was not. Neither branches on the block's bits.
namespace bloomery::filter {

static_assert(std::endian::native == std::endian::little, "pages are stored as they lie in memory");

struct PortableOps {
  static constexpr std::size_t lines = 1;

  static bool holds(const std::byte* block, std::uint64_t pattern) {
    std::uint64_t all = 1;
#pragma GCC unroll 8
    for (std::size_t w = 0; w < block_words; ++w) {
      all &= load(block, w) >> bit(pattern, w);
    }
    return all != 0;
  }

  static bool set(std::byte* block, std::uint64_t pattern) {
    std::uint64_t changes = 0;
#pragma GCC unroll 8
    for (std::size_t w = 0; w < block_words; ++w) {
      const std::uint64_t before = load(block, w);
      const std::uint64_t after = before | (std::uint64_t{1} << bit(pattern, w));
      std::memcpy(block + w * sizeof after, &after, sizeof after);
      changes |= before ^ after;
    }
    return changes != 0;
  }

 private:
  static std::uint64_t bit(std::uint64_t pattern, std::size_t w) { return (pattern >> (8 * w)) & 63; }

  static std::uint64_t load(const std::byte* block, std::size_t w) {
    std::uint64_t word = 0;
    std::memcpy(&word, block + w * sizeof word, sizeof word);
    return word;
  }
};

#if defined(__x86_64__)

struct Avx2Ops {
  static constexpr std::size_t lines = 1;

  [[gnu::target("avx2")]] static bool holds(const std::byte* block, std::uint64_t pattern) {
    const auto* halves = reinterpret_cast<const __m256i*>(block);
    const __m256i missing = _mm256_or_si256(_mm256_andnot_si256(halves[0], mask(pattern)),
                                            _mm256_andnot_si256(halves[1], mask(pattern >> 32)));
    return _mm256_testz_si256(missing, missing) != 0;
  }

  [[gnu::target("avx2")]] static bool set(std::byte* block, std::uint64_t pattern) {
    const bool held = holds(block, pattern);
    auto* halves = reinterpret_cast<__m256i*>(block);
    halves[0] = _mm256_or_si256(halves[0], mask(pattern));
    halves[1] = _mm256_or_si256(halves[1], mask(pattern >> 32));
    return !held;
  }

 private:
  // For the four words that the low half of `pattern` names.
  [[gnu::target("avx2")]] static __m256i mask(std::uint64_t pattern) {
    const __m128i bits = _mm_cvtsi32_si128(static_cast<int>(pattern & 0x3f3f3f3f));
    return _mm256_sllv_epi64(_mm256_set1_epi64x(1), _mm256_cvtepu8_epi64(bits));
  }
};

struct Avx512Ops {
  static constexpr std::size_t lines = 1;

  [[gnu::target("avx512f")]] static bool holds(const std::byte* block, std::uint64_t pattern) {
    return _mm512_testn_epi64_mask(_mm512_load_si512(block), mask(pattern)) == 0;
  }

  [[gnu::target("avx512f")]] static bool set(std::byte* block, std::uint64_t pattern) {
    const bool held = holds(block, pattern);
    _mm512_store_si512(block, _mm512_or_si512(_mm512_load_si512(block), mask(pattern)));
    return !held;
  }

 private:
  // A rotation reads only six bits of its count. The unmasked intrinsics draw a false warning from g++ 12.
  [[gnu::target("avx512f")]] static __m512i mask(std::uint64_t pattern) {
    constexpr __mmask8 all_words = 0xff;
    const __m128i bits = _mm_cvtsi64_si128(static_cast<long long>(pattern));
    return _mm512_maskz_rolv_epi64(all_words, _mm512_set1_epi64(1),
                                   _mm512_maskz_cvtepu8_epi64(all_words, bits));
  }
};

#else

using Avx2Ops = PortableOps;
using Avx512Ops = PortableOps;

#endif

}  // namespace bloomery::filter
