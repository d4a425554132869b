#pragma once

#include <sys/types.h>

#include <future>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/wait.hpp"

namespace bloomery::test {

using Args = std::vector<std::string>;

// A child process that cannot outlive this object, nor the test program, however that ends. If the test has
// failed, the child's output is printed at the end. A sanitizer's report in that output fails the test.
class Process {
 public:
  // The program, `args[0]`, is looked for on PATH. `environment` holds NAME=VALUE, on top of the test's own
  // variables less those that would configure Bloomery or etcd.
  explicit Process(Args args, Args environment = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool running() const { return !wait(0s); }
  void signal(int number) const;

  // The exit code, or 128 plus the signal that ended it. Empty if it still runs after the timeout.
  std::optional<int> wait(Duration timeout = patience) const;

  // What it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

 private:
  Args args_;
  int out_;
  int err_;
  pid_t pid_ = -1;
  std::shared_future<int> status_;
};

}  // namespace bloomery::test
