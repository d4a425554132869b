#include "common/filter/core/kernel.hpp"

#include <array>
#include <atomic>

namespace bloomery::filter {
namespace {

std::atomic<Kernel>& chosen_kernel() {
  static std::atomic kernel{supported_kernels().front()};
  return kernel;
}

}  // namespace

std::string_view name_of(Kernel kernel) {
  return std::array{"portable", "avx2", "avx512"}.at(static_cast<std::size_t>(kernel));
}

std::vector<Kernel> supported_kernels() {
  std::vector<Kernel> kernels;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
      kernels.push_back(Kernel::avx512);
    if (__builtin_cpu_supports("avx2")) kernels.push_back(Kernel::avx2);
  }
#endif
  kernels.push_back(Kernel::portable);
  return kernels;
}

Kernel active_kernel() { return chosen_kernel().load(std::memory_order_relaxed); }
void use_kernel(Kernel kernel) { chosen_kernel() = kernel; }

}  // namespace bloomery::filter
