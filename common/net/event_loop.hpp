#pragma once

#include <functional>
#include <memory>

#include "common/base/time.hpp"

namespace boost::asio {
class io_context;
}

namespace bloomery {

// One thread's work. What belongs to a loop is touched only on its thread, and so needs no lock.
class EventLoop {
 public:
  EventLoop();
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

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace bloomery
