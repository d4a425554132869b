#pragma once

#include <array>
#include <csignal>

namespace bloomery {

// Ends the process as that signal does by default, also from its handler, and also as process 1 of a
// container.
[[noreturn]] void end_by_signal(int number);

// Puts off the first SIGHUP, SIGINT or SIGTERM; a second one ends the process at once. At most one may exist.
class HeldSignals {
 public:
  HeldSignals();
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // Ends the process if a signal came. Without this call, it is forgotten.
  void release();

 private:
  void restore();

  static constexpr std::array numbers{SIGHUP, SIGINT, SIGTERM};
  std::array<struct sigaction, numbers.size()> before_{};
};

}  // namespace bloomery
