#include "cli/client/signals.hpp"

#include <unistd.h>

#include <atomic>

namespace bloomery {
namespace {

std::atomic<int> held_signal;  // NOLINT(*-non-const-global-variables): for a signal

void hold_signal(int number) {
  if (held_signal.exchange(number) != 0) end_by_signal(number);
}

}  // namespace

void end_by_signal(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  static_cast<void>(std::signal(number, SIG_DFL));
  pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  static_cast<void>(std::raise(number));
  // The kernel spares process 1.
  _exit(128 + number);
}

void survive_failed_writes() {
  for (const int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
}

HeldSignals::HeldSignals() {
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    sigaction(numbers[index], nullptr, &before_[index]);
    // As under nohup.
    if (before_[index].sa_handler != SIG_IGN) static_cast<void>(std::signal(numbers[index], hold_signal));
  }
}

HeldSignals::~HeldSignals() { restore(); }

Result<void> HeldSignals::check() {
  if (held_signal == 0) return {};
  return fail(ErrorCode::unavailable, "stopped by signal {}", held_signal.load());
}

void HeldSignals::release() {
  restore();
  if (const int number = held_signal; number != 0) end_by_signal(number);
}

void HeldSignals::restore() {
  for (std::size_t index = 0; index < numbers.size(); ++index)
    sigaction(numbers[index], &before_[index], nullptr);
}

}  // namespace bloomery
