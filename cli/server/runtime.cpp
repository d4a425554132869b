#include "cli/server/runtime.hpp"

#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <latch>

#include "cli/process/credential_files.hpp"
#include "cli/process/machine.hpp"
#include "common/metrics/families.hpp"

namespace bloomery {
namespace {

// Threads that are started later inherit this.
sigset_t block(std::initializer_list<int> numbers) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : numbers) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// It polls too, since Kubernetes sends no signal when a mounted Secret changes.
void follow_credentials(const std::stop_token& ending, const sigset_t& hangup, CredentialFiles files) {
  const std::stop_callback wake{ending, [self = pthread_self()] { pthread_kill(self, SIGHUP); }};
  const timespec poll_period{.tv_sec = 1};
  metrics::Gauge unusable{metrics::unusable_credentials};
  for (;;) {
    const int signal = sigtimedwait(&hangup, nullptr, &poll_period);
    if (ending.stop_requested()) return;
    signal > 0 ? files.reload() : files.poll();
    unusable.set(files.unusable());
  }
}

void listen_for_signals(const std::stop_token& ending, const sigset_t& signals,
                        const std::stop_source& stop) {
  const timespec while_polling{.tv_nsec = 50'000'000};
  while (!ending.stop_requested()) {
    const int signal = sigtimedwait(&signals, nullptr, &while_polling);
    if (signal > 0 && !stop.request_stop()) std::_Exit(128 + signal);
  }
}

void log_use_of_io_uring(const std::deque<EventLoop>& loops) {
  for (const EventLoop& loop : loops) {
    if (const std::string& cause = loop.why_no_io_uring(); !cause.empty())
      return spdlog::info("sockets use epoll, without io_uring: {}", cause);
  }
  spdlog::info("sockets use io_uring");
}

}  // namespace

Runtime::Running::Running(Runtime& runtime) : runtime_(runtime) {
  log_use_of_io_uring(runtime.loops_);
  for (EventLoop& loop : runtime.loops_) threads_.emplace_back([&loop] { loop.run(); });
}

Runtime::Running::~Running() {
  for (EventLoop& loop : runtime_.loops_) loop.stop();
}

Runtime::Runtime(const ProcessOptions& options) {
  start_logging(options.log_level, options.log_format);
  allow_all_descriptors();
  while (loops_.size() < options.threads) loops_.emplace_back(options.try_io_uring);

  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  const sigset_t hangup = block({SIGHUP});
  signals_ = std::jthread{listen_for_signals, block({SIGINT, SIGTERM}), stop_};
  credentials_ = std::jthread{follow_credentials, hangup, CredentialFiles{options.security}};
}

std::vector<EventLoop*> Runtime::loops() {
  std::vector<EventLoop*> loops;
  loops.reserve(loops_.size());
  for (EventLoop& loop : loops_) loops.push_back(&loop);
  return loops;
}

void Runtime::wait_for_signal() const {
  std::latch signalled{1};
  const std::stop_callback on_stop{stop_token(), [&signalled] { signalled.count_down(); }};
  signalled.wait();
  spdlog::info("stopping");
}

void wait_for(const std::function<void(std::function<void()>)>& work) {
  const auto finished = std::make_shared<std::promise<void>>();
  const std::future<void> future = finished->get_future();
  work([finished] { finished->set_value(); });
  future.wait();
}

}  // namespace bloomery
