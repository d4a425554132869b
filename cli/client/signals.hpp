#pragma once

#include <array>
#include <csignal>

#include "common/base/error.hpp"

namespace bloomery {

// Ends the process as that signal does by default, also from its handler, and also as process 1 of a
// container.
[[noreturn]] void end_by_signal(int number);

// A reader that has left, or a limit on the size of files, would else end the process in a write.
void survive_failed_writes();

// Puts off the first SIGHUP, SIGINT or SIGTERM; a second one ends the process at once. At most one may exist.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // Fails if a signal came, so that the work in hand can be wound up.
  static Result<void> check();

  // Ends the process if a signal came. Without this call, it is forgotten.
  void release();

 private:
  void restore();

  static constexpr std::array numbers{SIGHUP, SIGINT, SIGTERM};
  std::array<struct sigaction, numbers.size()> before_{};
};

}  // namespace bloomery
