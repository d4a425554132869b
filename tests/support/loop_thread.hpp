#pragma once

#include <future>
#include <thread>

#include "common/net/event_loop.hpp"

namespace bloomery::test {

// An event loop that runs on a thread of its own.
class LoopThread {
 public:
#ifdef __SANITIZE_THREAD__
  // It takes a send() and its recv() for an order between two threads, and cannot see those of io_uring.
  LoopThread() : LoopThread(false) {}
#else
  LoopThread() : LoopThread(true) {}
#endif
  explicit LoopThread(bool try_io_uring) : loop_(try_io_uring) {}
  ~LoopThread() { stop(); }

  [[nodiscard]] EventLoop& loop() { return loop_; }

  // Runs `task` on the loop and returns what it returned.
  template <class Task>
  auto call(Task task) {
    auto packaged = std::make_shared<std::packaged_task<decltype(task())()>>(std::move(task));
    auto result = packaged->get_future();
    loop_.post([packaged] { (*packaged)(); });
    return result.get();
  }

  // Afterwards the caller's thread may touch, and destroy, what belongs to the loop.
  void stop() {
    loop_.stop();
    if (thread_.joinable()) thread_.join();
  }

 private:
  EventLoop loop_;
  std::thread thread_{[this] { loop_.run(); }};
};

}  // namespace bloomery::test
