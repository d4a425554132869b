#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "cli/client/files.hpp"
#include "common/base/error.hpp"
#include "common/base/time.hpp"

namespace bloomery {

struct Pipe {
  static Result<Pipe> open();

  std::unique_ptr<std::FILE, CloseFile> read_end;
  std::unique_ptr<std::FILE, CloseFile> write_end;
};

// The COMMAND of --exec, run by `bash -e -o pipefail`, so that it fails if any part of it does. It is stopped
// with this object. A watchdog process stops it too, should this process be killed, or be frozen or busy at
// the deadline.
class ShellJob {
 public:
  // To stop is to send SIGTERM to all its processes, and SIGKILL after the grace.
  struct Options {
    int input = 0;
    int output = 1;
    Instant deadline = Instant::max();
    Duration grace = 2s;

    // It may then ask for a password, if this process has a terminal. There it is left to that terminal's
    // job control: it has no watchdog, and only its shell is signalled.
    bool may_prompt = false;
  };

  explicit ShellJob(const Options& options) : options_(options) {}
  ShellJob(const ShellJob&) = delete;
  ShellJob& operator=(const ShellJob&) = delete;
  ~ShellJob();

  Result<void> start(const std::string& command);
  void put_off_deadline(Instant deadline) const;

  // Empty while it runs. An error unless it exited with 0 before its deadline.
  [[nodiscard]] std::optional<Result<void>> outcome() const;

  // After it has succeeded: what it has left in the background is not to be stopped.
  void dismiss();

 private:
  Result<void> start_watchdog();
  [[nodiscard]] bool was_stopped_by_watchdog() const;

  Options options_;
  pid_t shell_ = 0;
  pid_t processes_ = 0;  // as kill() names them; 0 when there are none to stop
  pid_t watchdog_ = 0;
  int to_watchdog_ = -1;
};

}  // namespace bloomery
