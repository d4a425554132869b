#include "tests/support/daemon.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <stdexcept>
#include <utility>

#include "common/base/invariant.hpp"
#include "tests/support/certificates.hpp"

namespace bloomery::test {

void Daemon::start() {
  INVARIANT(runs_.empty() || !process().running());
  Args args = command();
  if (!program.empty()) args.front() = program;
  args.insert(args.end(), extra_args.begin(), extra_args.end());
  runs_.emplace_back(std::move(args), environment);
  up_ = true;
}

bool Daemon::has_tls() const {
  return std::ranges::any_of(extra_args, [](const std::string& arg) {
    return arg.starts_with("--tls-cert") || arg.starts_with("--cert-file");
  });
}

HttpClient Daemon::client(Duration timeout) const {
  return HttpClient{port(), timeout, has_tls() ? authority().client() : TlsContext{}};
}

void Daemon::wait_until_ready() {
  HttpClient http = client(5s);
  HttpReply reply;
  const auto is_ready_or_gone = [&] {
    reply = http.get(ready_path_);
    return reply.status == 200 || !process().running();
  };
  if (!wait_until(is_ready_or_gone) || reply.status != 200) {
    throw std::runtime_error{
        fmt::format("{} did not become ready: {} {}", fmt::join(command(), " "), reply.status, reply.body)};
  }
}

void Daemon::kill() {
  if (runs_.empty()) return;
  up_ = false;
  process().signal(SIGKILL);
  if (!process().wait()) throw std::runtime_error{url() + " outlived SIGKILL"};
}

int Daemon::terminate() {
  up_ = false;
  process().signal(SIGTERM);
  const std::optional<int> code = process().wait();
  if (!code) throw std::runtime_error{url() + " outlived SIGTERM"};
  return *code;
}

void Daemon::freeze() {
  process().signal(SIGSTOP);
  siginfo_t change{};
  waitid(P_PID, static_cast<id_t>(process().pid()), &change, WSTOPPED | WEXITED | WNOWAIT);
  up_ = false;
}

void Daemon::thaw() {
  process().signal(SIGCONT);
  up_ = true;
}

void Daemon::wipe() {
  kill();
  std::filesystem::remove_all(data());
}

void Daemon::restart() {
  kill();
  start();
  wait_until_ready();
}

}  // namespace bloomery::test
