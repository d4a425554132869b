#include <immintrin.h>

#include "common/filter/core/xxh3/lanes.hpp"

namespace bloomery::filter {
namespace {

// The unmasked intrinsics draw a false warning from g++ 12.
struct Avx512Lanes {
  using Words = std::uint64_t __attribute__((vector_size(64)));
  using Mask = std::int64_t __attribute__((vector_size(64)));
  using Bytes = char __attribute__((vector_size(64)));
  static constexpr __mmask8 all_lanes = 0xff;

  struct Pair {
    Words first;
    Words second;
  };

  static bool any(Mask mask) { return _mm512_movepi64_mask(reinterpret_cast<__m512i>(mask)) != 0; }

  static Words times32(Words a, Words b) {
    return reinterpret_cast<Words>(
        _mm512_maskz_mul_epu32(all_lanes, reinterpret_cast<__m512i>(a), reinterpret_cast<__m512i>(b)));
  }

  static Words times64(Words a, Words b) { return a * b; }

  static Pair pairs(const auto& at) {
    const auto load = [&at](std::size_t lane) {
      const auto part = [&](std::size_t which) {
        return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at[lane + 2 * which]));
      };
      __m512i parts = _mm512_castsi128_si512(part(0));
      parts = _mm512_inserti32x4(parts, part(1), 1);
      parts = _mm512_inserti32x4(parts, part(2), 2);
      return reinterpret_cast<Words>(_mm512_inserti32x4(parts, part(3), 3));
    };
    const Words even = load(0);
    const Words odd = load(1);
    return {__builtin_shufflevector(even, odd, 0, 8, 2, 10, 4, 12, 6, 14),
            __builtin_shufflevector(even, odd, 1, 9, 3, 11, 5, 13, 7, 15)};
  }

  static Pair unzip(const void* words) {
    const auto* vectors = static_cast<const __m512i*>(words);
    const auto a = reinterpret_cast<Words>(_mm512_loadu_si512(vectors));
    const auto b = reinterpret_cast<Words>(_mm512_loadu_si512(vectors + 1));
    return {__builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14),
            __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15)};
  }

  static void store32(std::uint32_t* out, Words words) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                        _mm512_maskz_cvtepi64_epi32(all_lanes, reinterpret_cast<__m512i>(words)));
  }
};

}  // namespace

[[gnu::flatten]] void hash_with_avx512(const HashJob& job) { HashLanes<Avx512Lanes>::run(job); }

}  // namespace bloomery::filter
