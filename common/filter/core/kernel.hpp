#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "common/filter/core/answer.hpp"
#include "common/filter/core/hash.hpp"

namespace bloomery::filter {

// How many keys ahead a kernel loads blocks.
constexpr std::size_t prefetch_distance = 128;

struct LayerView {
  std::byte* bits = nullptr;
  std::byte* page_changed = nullptr;
  std::uint64_t blocks = 0;       // of the whole layer
  std::uint64_t first_block = 0;  // the one at `bits`
  std::uint64_t held_blocks = 0;
  std::uint64_t first_salt = 0;
  std::uint32_t blocks_per_key = 0;
  bool ordered = false;  // whether its blocks are in the order of the hashes
};

// An add loop answers keys in order, until it has taken as many as it was given room for.
struct AddProgress {
  std::size_t answered = 0;
  std::uint64_t taken = 0;
  std::uint64_t newly_changed_pages = 0;
};

// The instruction sets of the loops over a layer. All write the same bytes (R1).
enum class Kernel : std::uint8_t { portable, avx2, avx512 };

[[nodiscard]] std::string_view name_of(Kernel kernel);

// Those that this processor can run, the fastest first.
[[nodiscard]] std::vector<Kernel> supported_kernels();

// That of the whole process: the fastest, unless a test or a benchmark has chosen another.
[[nodiscard]] Kernel active_kernel();
void use_kernel(Kernel kernel);

#if defined(__x86_64__)

// Each of these compiles `Loop`, with all that it calls, for one instruction set.
template <auto Loop>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] auto with_avx2(const auto&... arguments) {
  return Loop(arguments...);
}

template <auto Loop>
[[gnu::target("avx512f,avx512bw,bmi,bmi2"), gnu::flatten]] auto with_avx512(const auto&... arguments) {
  return Loop(arguments...);
}

#endif

// Runs the form of a loop that suits the active kernel. Without the third, AVX-512 runs the second.
template <auto Portable, auto Avx2 = Portable, auto... Avx512>
auto dispatch(const auto&... arguments) {
#if defined(__x86_64__)
  const Kernel kernel = active_kernel();
  if constexpr (sizeof...(Avx512) > 0) {
    if (kernel == Kernel::avx512) return with_avx512<Avx512...>(arguments...);
  }
  if (kernel != Kernel::portable) return with_avx2<Avx2>(arguments...);
#endif
  return Portable(arguments...);
}

void run_loop(const auto& loop) { loop(); }

// For a loop that has one form.
template <class Loop>
void dispatch_loop(const Loop& loop) {
  dispatch<run_loop<Loop>>(loop);
}

}  // namespace bloomery::filter
