#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/time.hpp"

namespace boost::asio {
class io_context;
}

namespace bloomery {

class Poller;

// One thread's work. What belongs to a loop is touched only on its thread, and so needs no lock.
//
// A turn reads from every Channel that is ready, runs the posted tasks and a few generations of those that
// they post, and then writes.
class EventLoop {
 public:
  explicit EventLoop(bool try_io_uring = false);
  ~EventLoop();
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  // Runs on the calling thread until stop().
  void run();

  // These four may be called from any thread. Tasks run in the order of their posts, whoever made them.
  void stop();
  void post(std::function<void()> task);
  void every(Duration period, std::function<void()> task);
  [[nodiscard]] bool is_current() const;

  // Only on the loop's thread. With no delay it is post().
  void after(Duration delay, std::function<void()> task);

  [[nodiscard]] boost::asio::io_context& context();
  [[nodiscard]] Poller& poller();

  // Empty if it uses io_uring. Only before run(), or on the loop's thread.
  [[nodiscard]] const std::string& why_no_io_uring() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bloomery
