#pragma once

#include <cstdint>
#include <filesystem>
#include <list>
#include <optional>
#include <string>

#include "tests/support/http_client.hpp"
#include "tests/support/process.hpp"
#include "tests/support/tcp.hpp"
#include "tests/support/temp_dir.hpp"

namespace bloomery::test {

// A server process with a data folder and an HTTP port that it keeps from one run to the next. What cannot
// be done by its deadline throws, which fails the test.
class Daemon {
 public:
  virtual ~Daemon() = default;

  // Does not wait, since some become ready only together.
  void start();
  void wait_until_ready();

  void kill();      // kill -9; returns when it is gone
  int terminate();  // SIGTERM; returns its exit code
  void freeze();    // SIGSTOP; returns when it has stopped
  void thaw();      // SIGCONT
  void wipe();      // kills it and removes its data
  void restart();   // kills it if it runs, starts it, and waits until it is ready

  // Started or thawed, and not stopped by one of the calls above since. One that crashed still counts, so
  // that waiting for it fails.
  [[nodiscard]] bool is_up() const { return up_; }

  [[nodiscard]] const Process& process() const { return runs_.back(); }
  [[nodiscard]] std::filesystem::path data() const { return folder_.path() / "data"; }
  [[nodiscard]] std::uint16_t port() const { return port_.number(); }
  [[nodiscard]] std::string address() const { return port_.address(); }
  [[nodiscard]] std::string url() const { return (has_tls() ? "https://" : "http://") + address(); }

  // Trusts authority(), and sends no token.
  [[nodiscard]] HttpClient client(Duration timeout = patience) const;

  // Added to the command line at each start.
  Args extra_args;
  std::string program;  // if set, it is run in place of the usual one
  Args environment;     // NAME=VALUE

 protected:
  Daemon(std::string ready_path, Args args)
      : extra_args(std::move(args)), ready_path_(std::move(ready_path)) {}

  [[nodiscard]] virtual Args command() const = 0;

 private:
  [[nodiscard]] bool has_tls() const;

  std::string ready_path_;
  TempDir folder_;
  FreePort port_;
  std::list<Process> runs_;  // the ended ones too, so that a failure shows their output
  bool up_ = false;
};

}  // namespace bloomery::test
