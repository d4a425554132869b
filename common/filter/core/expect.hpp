#pragma once

#include <cstdio>
#include <cstdlib>

namespace bloomery::filter {

// Stops the process at a caller's bug, in release builds too: going on could give a wrong "absent".
inline void expect(bool holds, const char* what) {
  if (!holds) [[unlikely]] {
    static_cast<void>(std::fprintf(stderr, "bloomery::filter expects %s\n", what));
    std::abort();
  }
}

}  // namespace bloomery::filter
