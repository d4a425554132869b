#pragma once

#include <deque>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

#include "cli/flags/server_options.hpp"
#include "common/net/event_loop.hpp"

namespace bloomery {

// What each server process needs: a log, event loops, a way to hear SIGTERM and Ctrl-C, and credentials that
// follow their files. Make one, before any other thread.
class Runtime {
 public:
  // The loops run for as long as this lives. Declare it after everything that their tasks use.
  class Running {
   public:
    explicit Running(Runtime& runtime);
    ~Running();
    Running(const Running&) = delete;
    Running& operator=(const Running&) = delete;

   private:
    Runtime& runtime_;
    std::vector<std::jthread> threads_;
  };

  explicit Runtime(const ProcessOptions& options);

  [[nodiscard]] std::vector<EventLoop*> loops();

  // The first signal asks to stop, and a second one ends the process at once.
  [[nodiscard]] std::stop_token stop_token() const { return stop_.get_token(); }
  void wait_for_signal() const;

 private:
  std::deque<EventLoop> loops_;
  std::stop_source stop_;
  std::jthread signals_;
  std::jthread credentials_;
};

// Starts `work`, and blocks until it has called the function that it was given.
void wait_for(const std::function<void(std::function<void()>)>& work);

}  // namespace bloomery
