#include <immintrin.h>

#include "common/filter/core/xxh3/lanes.hpp"

namespace bloomery::filter {
namespace {

struct Avx2Lanes {
  using Words = std::uint64_t __attribute__((vector_size(32)));
  using Mask = std::int64_t __attribute__((vector_size(32)));
  using Bytes = char __attribute__((vector_size(32)));

  struct Pair {
    Words first;
    Words second;
  };

  static bool any(Mask mask) { return _mm256_movemask_pd(reinterpret_cast<__m256d>(mask)) != 0; }

  static Words times32(Words a, Words b) {
    return reinterpret_cast<Words>(
        _mm256_mul_epu32(reinterpret_cast<__m256i>(a), reinterpret_cast<__m256i>(b)));
  }

  static Words times64(Words a, Words b) {
    return times32(a, b) + ((times32(a >> 32, b) + times32(a, b >> 32)) << 32);
  }

  static Pair pairs(const auto& at) {
    const auto load = [&at](std::size_t lane) {
      return reinterpret_cast<Words>(_mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(at[lane + 2]),
                                                         reinterpret_cast<const __m128i*>(at[lane])));
    };
    const Words even = load(0);
    const Words odd = load(1);
    return {__builtin_shufflevector(even, odd, 0, 4, 2, 6), __builtin_shufflevector(even, odd, 1, 5, 3, 7)};
  }

  static Pair unzip(const void* words) {
    const auto* bytes = static_cast<const char*>(words);
    return pairs(std::array{bytes, bytes + 16, bytes + 32, bytes + 48});
  }

  static void store32(std::uint32_t* out, Words words) {
    const __m256i packed = _mm256_permutevar8x32_epi32(reinterpret_cast<__m256i>(words),
                                                       _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm256_castsi256_si128(packed));
  }
};

}  // namespace

[[gnu::flatten]] void hash_with_avx2(const HashJob& job) { HashLanes<Avx2Lanes>::run(job); }

}  // namespace bloomery::filter
