#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/base/time.hpp"

namespace bloomery::node {

// Runs one function again and again, beside the event loops. It must be joined before it is destroyed.
class Thread {
 public:
  // Gives how long to sleep before the next step: 0 if it has work in hand, and nothing to end the thread.
  using Step = std::function<std::optional<Duration>()>;

  virtual ~Thread() = default;

  // From any thread. Cuts the present sleep short, or the next one if a step is under way.
  virtual void wake() = 0;

  // Blocks until the thread has ended.
  virtual void join() = 0;
};

// Threads and their clock, real or simulated.
class Threads {
 public:
  virtual ~Threads() = default;

  [[nodiscard]] virtual const Clock& clock() const = 0;

  // `name` is a literal of at most 15 characters.
  [[nodiscard]] virtual std::unique_ptr<Thread> start(const char* name, Thread::Step step) = 0;

  // Runs `task` once for each number below `count`, perhaps all at once, and waits for them.
  virtual void for_each(std::size_t count, const std::function<void(std::size_t)>& task) = 0;
};

Threads& system_threads();

}  // namespace bloomery::node
