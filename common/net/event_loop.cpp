#include "common/net/event_loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <deque>
#include <mutex>
#include <utility>

#include "common/net/asio.hpp"

namespace bloomery {
namespace {

struct Ticker {
  Timer timer;
  Duration period;
  std::function<void()> task;
};

// Counted from each run, so a loop that was held up does not catch up in a burst.
void tick_later(std::unique_ptr<Ticker> ticker) {
  Timer& timer = ticker->timer;
  timer.expires_after(ticker->period);
  timer.async_wait([ticker = std::move(ticker)](boost::system::error_code /*never_cancelled*/) mutable {
    const Ticker& due = *ticker;
    tick_later(std::move(ticker));
    due.task();
  });
}

}  // namespace

struct EventLoop::State {
  std::function<void()> take_task() {
    const std::scoped_lock lock{tasks_mutex};
    std::function<void()> oldest = std::move(tasks.front());
    tasks.pop_front();
    return oldest;
  }

  // Told that it has one thread, Asio queues that thread's own posts without a lock or a wake-up.
  boost::asio::io_context context{1};
  boost::asio::executor_work_guard<Executor> keep_running{context.get_executor()};

  // In Asio's queue another thread's post can overtake an earlier one of this thread, so that holds only
  // turns.
  std::mutex tasks_mutex;
  std::deque<std::function<void()>> tasks;
};

EventLoop::EventLoop() : state_(std::make_unique<State>()) {}

EventLoop::~EventLoop() = default;

void EventLoop::run() { state_->context.run(); }

void EventLoop::stop() { state_->context.stop(); }

void EventLoop::post(std::function<void()> task) {
  {
    const std::scoped_lock lock{state_->tasks_mutex};
    state_->tasks.push_back(std::move(task));
  }
  boost::asio::post(state_->context, [&state = *state_] { state.take_task()(); });
}

void EventLoop::every(Duration period, std::function<void()> task) {
  tick_later(std::make_unique<Ticker>(Timer{state_->context}, period, std::move(task)));
}

void EventLoop::after(Duration delay, std::function<void()> task) {
  if (delay <= 0us) return post(std::move(task));
  auto timer = std::make_unique<Timer>(state_->context, delay);
  Timer& due = *timer;
  due.async_wait([timer = std::move(timer),
                  task = std::move(task)](boost::system::error_code /*never_cancelled*/) { task(); });
}

bool EventLoop::is_current() const { return state_->context.get_executor().running_in_this_thread(); }

boost::asio::io_context& EventLoop::context() { return state_->context; }

}  // namespace bloomery
