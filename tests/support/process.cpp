#include "tests/support/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <exception>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace bloomery::test {
namespace {

constexpr std::size_t shown_bytes = 16384;
constexpr int cannot_run = 127;
constexpr std::array signs_of_a_bug{"Sanitizer:", ": runtime error: ", "bloomery: bug: "};

std::vector<char*> pointers_to(Args& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The first entry of a name is the one that counts.
Args with_inherited(Args environment) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("BLOOMERY_") && !variable.starts_with("ETCD_"))
      environment.emplace_back(variable);
  }
  return environment;
}

pid_t spawn(Args args, Args environment, int out, int err) {
  const std::vector<char*> argv = pointers_to(args);
  const std::vector<char*> envp = pointers_to(environment);
  const std::string failure = fmt::format("cannot run {}\n", args.front());
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child != 0) return child;

  // Other threads may have held locks at the fork, so nothing here allocates.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(cannot_run);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(out, STDOUT_FILENO);
  dup2(err, STDERR_FILENO);
  execvpe(argv.front(), argv.data(), envp.data());
  std::ignore = write(STDERR_FILENO, failure.data(), failure.size());
  _exit(cannot_run);
}

// Leaves the child unreaped, so that its pid cannot pass to a process that we would then signal.
int await_exit(pid_t child) {
  siginfo_t end{};
  TEMP_FAILURE_RETRY(waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOWAIT));
  return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

int open_capture() {
  const int capture = memfd_create("output", MFD_CLOEXEC);
  fcntl(capture, F_SETFL, O_APPEND);
  return capture;
}

std::string read_capture(int capture) {
  std::ifstream file{fmt::format("/proc/self/fd/{}", capture)};
  return {std::istreambuf_iterator<char>{file}, std::istreambuf_iterator<char>{}};
}

}  // namespace

Process::Process(Args args, Args environment)
    : args_(std::move(args)), out_(open_capture()), err_(open_capture()) {
  // The death signal comes when the thread that forked ends, so each child has one that outlasts it.
  std::promise<pid_t> started;
  std::future<pid_t> pid = started.get_future();
  status_ = std::async(std::launch::async, [this, &environment, started = std::move(started)]() mutable {
    const pid_t child = spawn(args_, with_inherited(std::move(environment)), out_, err_);
    started.set_value(child);
    return child > 0 ? await_exit(child) : cannot_run;
  });
  pid_ = pid.get();
  if (pid_ < 0) throw std::runtime_error{"cannot fork"};
}

Process::~Process() {
  signal(SIGKILL);
  status_.wait();
  waitpid(pid_, nullptr, 0);

  const std::string output = out() + err();
  close(out_);
  close(err_);
  if (std::ranges::any_of(signs_of_a_bug,
                          [&](const char* sign) { return output.find(sign) != output.npos; })) {
    ADD_FAILURE() << args_.front() << " reported a bug";
  }
  if (testing::Test::HasFailure() || std::uncaught_exceptions() > 0) {
    fmt::print(stderr, "---- {} (pid {}) wrote:\n{}\n", fmt::join(args_, " "), pid_,
               output.substr(output.size() - std::min(output.size(), shown_bytes)));
  }
}

void Process::signal(int number) const { kill(pid_, number); }

std::optional<int> Process::wait(Duration timeout) const {
  if (status_.wait_for(timeout) != std::future_status::ready) return std::nullopt;
  return status_.get();
}

std::string Process::out() const { return read_capture(out_); }

std::string Process::err() const { return read_capture(err_); }

}  // namespace bloomery::test
