#pragma once

namespace bloomery {

[[noreturn]] void invariant_failed(const char* condition, const char* file, int line);

}  // namespace bloomery

// Stops the process on a bug of ours, in release builds too. Bad input is an Error instead.
#define INVARIANT(condition) \
  ((condition) ? static_cast<void>(0) : ::bloomery::invariant_failed(#condition, __FILE__, __LINE__))
