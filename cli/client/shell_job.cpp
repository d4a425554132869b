#include "cli/client/shell_job.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>

namespace bloomery {
namespace {

tl::unexpected<Error> cannot_run(int error) {
  return fail(ErrorCode::invalid_request, "cannot run the command: {}",
              std::generic_category().message(error));
}

bool has_the_terminal() {
  const std::unique_ptr<std::FILE, CloseFile> terminal{std::fopen("/dev/tty", "re")};
  return terminal && tcgetpgrp(fileno(terminal.get())) == getpgrp();
}

Result<pid_t> spawn_shell(std::string command, const ShellJob::Options& options, bool in_own_session) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, options.input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, options.output, STDOUT_FILENO);
  sigset_t ignored_here;
  sigemptyset(&ignored_here);
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&ignored_here, number);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | (in_own_session ? POSIX_SPAWN_SETSID : 0));

  pid_t shell = 0;
  std::array<std::string, 5> words{"bash", "-e", "-o", "pipefail", "-c"};
  const std::array<char*, 7> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data(),
                                       words[4].data(), command.data(),  nullptr};
  const int error = posix_spawnp(&shell, arguments.front(), &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == ENOENT) return fail(ErrorCode::invalid_request, "--exec needs bash, which is not on PATH");
  if (error != 0) return cannot_run(error);
  return shell;
}

// Whether they were all gone within `patience`.
bool signal_and_await(pid_t processes, int number, Duration patience) {
  const Instant end = boot_clock().now() + patience;
  for (kill(processes, number); boot_clock().now() < end; std::this_thread::sleep_for(2ms)) {
    while (waitpid(processes, nullptr, WNOHANG) > 0) continue;
    if (kill(processes, 0) != 0) return true;
  }
  return false;
}

void stop_processes(pid_t processes, Duration grace) {
  if (!signal_and_await(processes, SIGTERM, grace)) signal_and_await(processes, SIGKILL, 100ms);
}

// The watchdog's whole life. It hears of later deadlines from its parent, and tells it before it acts.
[[noreturn]] void watch_job(int parent, pid_t processes, Instant deadline, Duration grace) {
  // Out of reach of what ends or freezes the parent's group, and keeping no pipe or socket open.
  setsid();
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) static_cast<void>(std::signal(number, SIG_IGN));
  dup2(parent, STDIN_FILENO);
  closefrom(STDIN_FILENO + 1);
  for (Instant now = boot_clock().now(); now < deadline; now = boot_clock().now()) {
    // In short steps, since poll() does not count the time that the machine is suspended.
    const auto step = static_cast<int>(std::min<Duration>(deadline - now, 100ms) / 1ms) + 1;
    pollfd interest{.fd = STDIN_FILENO, .events = POLLIN};
    if (poll(&interest, 1, step) > 0 && recv(STDIN_FILENO, &deadline, sizeof deadline, 0) <= 0) break;
  }
  send(STDIN_FILENO, "!", 1, MSG_NOSIGNAL);
  stop_processes(processes, grace);
  _exit(0);
}

}  // namespace

Result<Pipe> Pipe::open() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return cannot_run(errno);
  Pipe pipe;
  pipe.read_end.reset(fdopen(ends[0], "r"));
  pipe.write_end.reset(fdopen(ends[1], "w"));
  if (!pipe.read_end || !pipe.write_end) return cannot_run(errno);
  return pipe;
}

ShellJob::~ShellJob() {
  if (processes_ != 0) stop_processes(processes_, options_.grace);
  if (watchdog_ > 0) {
    kill(watchdog_, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(watchdog_, nullptr, 0));
  }
  if (to_watchdog_ >= 0) close(to_watchdog_);
}

Result<void> ShellJob::start(const std::string& command) {
  // If it was inherited as ignored, there would be no exit code to read.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  const bool in_own_session = !options_.may_prompt || !has_the_terminal();
  return spawn_shell(command, options_, in_own_session).and_then([&](pid_t shell) {
    shell_ = shell;
    processes_ = in_own_session ? -shell : shell;
    return in_own_session ? start_watchdog() : Result<void>{};
  });
}

Result<void> ShellJob::start_watchdog() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return cannot_run(errno);
  to_watchdog_ = ends[0];
  watchdog_ = fork();
  if (watchdog_ == 0) watch_job(ends[1], processes_, options_.deadline, options_.grace);
  const int error = errno;
  close(ends[1]);
  if (watchdog_ < 0) return cannot_run(error);
  return {};
}

void ShellJob::put_off_deadline(Instant deadline) const {
  send(to_watchdog_, &deadline, sizeof deadline, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool ShellJob::was_stopped_by_watchdog() const {
  pollfd interest{.fd = to_watchdog_, .events = POLLIN};
  return poll(&interest, 1, 0) > 0;
}

std::optional<Result<void>> ShellJob::outcome() const {
  // It stays unreaped for now, so that its number cannot pass to a process that would then be signalled.
  siginfo_t end{};
  if (waitid(P_PID, static_cast<id_t>(shell_), &end, WEXITED | WNOHANG | WNOWAIT) != 0)
    return cannot_run(errno);
  // Even if it answered SIGTERM with 0.
  if (was_stopped_by_watchdog())
    return fail(ErrorCode::unavailable, "the command was stopped, since its lease was not renewed in time");
  if (end.si_pid == 0) return std::nullopt;
  if (end.si_code != CLD_EXITED)
    return fail(ErrorCode::invalid_request, "the command was ended by signal {}", end.si_status);
  if (end.si_status != 0)
    return fail(ErrorCode::invalid_request, "the command exited with {}", end.si_status);
  return Result<void>{};
}

void ShellJob::dismiss() {
  waitpid(shell_, nullptr, WNOHANG);
  processes_ = 0;
}

}  // namespace bloomery
