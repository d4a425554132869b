
#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

namespace bloomery {

void invariant_failed(const char* condition, const char* file, int line) {
  fmt::print(stderr, "bloomery: bug: {} does not hold at {}:{}\n", condition, file, line);
  std::abort();
}

}  // namespace bloomery
