#include "node/storage/disk/threads.hpp"

#include <pthread.h>

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace bloomery::node {
namespace {

class SystemThread final : public Thread {
 public:
  SystemThread(const char* name, Step step)
      : thread_([this, name, step = std::move(step)] { run(name, step); }) {}

  void wake() override {
    {
      const std::scoped_lock lock{mutex_};
      woken_ = true;
    }
    changed_.notify_one();
  }

  void join() override {
    if (thread_.joinable()) thread_.join();
  }

 private:
  void run(const char* name, const Step& step) {
    pthread_setname_np(pthread_self(), name);
    while (const std::optional<Duration> delay = step()) {
      if (*delay <= 0s) continue;
      std::unique_lock lock{mutex_};
      changed_.wait_for(lock, *delay, [this] { return woken_; });
      woken_ = false;
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  std::thread thread_;
};

class SystemThreads final : public Threads {
 public:
  [[nodiscard]] const Clock& clock() const override { return boot_clock(); }

  std::unique_ptr<Thread> start(const char* name, Thread::Step step) override {
    return std::make_unique<SystemThread>(name, std::move(step));
  }

  void for_each(std::size_t count, const std::function<void(std::size_t)>& task) override {
    std::vector<std::future<void>> running;
    running.reserve(count);
    for (std::size_t index = 0; index < count; ++index)
      running.push_back(std::async(std::launch::async, task, index));
    for (std::future<void>& one : running) one.get();
  }
};

}  // namespace

Threads& system_threads() {
  static SystemThreads threads;
  return threads;
}

}  // namespace bloomery::node
