#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "node/server/platform.hpp"
#include "tests/simulation/drive.hpp"
#include "tests/simulation/network.hpp"

// The loops and threads of one run of a process.
namespace bloomery::sim {

// Now and then a turn comes late, so that events also come in batches.
class Loop final : public node::Loop {
 public:
  Loop(World& world, Network& network, Process& process)
      : world_(world), network_(network), process_(process) {}

  void post(std::function<void()> task) override;
  void every(Duration period, std::function<void()> task) override;
  [[nodiscard]] bool is_current() const override { return current_; }
  std::unique_ptr<node::Links> make_links(node::Links::OnFrame on_frame,
                                          node::Links::OnClosed on_closed) override;

  // Within an event of the process: runs `task` as this loop.
  template <class Task>
  void run(const Task& task) {
    current_ = true;
    task();
    current_ = false;
  }

 private:
  void turn();

  World& world_;
  Network& network_;
  Process& process_;
  std::vector<std::function<void()>> tasks_;
  bool current_ = false;
};

// A step that has work in hand comes only when the drive has had the time for it.
class DiskThreads final : public node::Threads, private Clock {
 public:
  DiskThreads(World& world, Drive& drive, Process& process)
      : world_(world), drive_(drive), process_(process) {}

  [[nodiscard]] const Clock& clock() const override { return *this; }
  std::unique_ptr<node::Thread> start(const char* name, node::Thread::Step step) override;
  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) override;

  // One of the threads that have work in hand takes its step at once.
  void hurry_one();

 private:
  class Runner;

  [[nodiscard]] Instant now() const override { return process_.reading() - drive_.unseen_time; }

  World& world_;
  Drive& drive_;
  Process& process_;
  std::vector<std::shared_ptr<Runner>> runners_;
};

}  // namespace bloomery::sim
