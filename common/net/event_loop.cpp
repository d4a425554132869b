#include "common/net/event_loop.hpp"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "common/net/asio.hpp"
#include "common/net/poller.hpp"

namespace bloomery {
namespace {

// Enough for a request to reach its shard and come back. A task that always posts another gets no more.
constexpr int task_generations_per_turn = 4;
constexpr int asio_handlers_per_turn = 64;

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

// Asio has the timers, the ports and the sockets that are not Channels. An idle loop waits in Asio, for those
// and for the poller.
struct EventLoop::State {
  using Tasks = std::vector<std::function<void()>>;
  using Descriptor = boost::asio::posix::basic_stream_descriptor<Executor>;

  explicit State(bool try_io_uring) : poller(try_io_uring) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  // Tasks and handlers own connections, which need both the poller and Asio as they go.
  ~State() {
    running.clear();
    std::exchange(tasks, {}).clear();
    poller.abandon();
    poller_news.release();
  }

  void run_tasks() {
    for (int generation = 0; generation < task_generations_per_turn; ++generation) {
      {
        const std::scoped_lock lock{mutex};
        asleep = false;
        if (tasks.empty()) return;
        running.swap(tasks);
      }
      for (std::function<void()>& task : running) {
        if (stopped) return;
        std::exchange(task, nullptr)();
      }
      running.clear();
    }
  }

  // Waits until there is work. False if the poller has none.
  bool await_work() {
    if (!poller.has_work() && fall_asleep()) return wait_in_asio();
    for (int handlers = 0; handlers < asio_handlers_per_turn && context.poll_one() > 0;) ++handlers;
    return true;
  }

  bool fall_asleep() {
    const std::scoped_lock lock{mutex};
    asleep = tasks.empty();
    return asleep;
  }

  bool wait_in_asio() {
    if (!std::exchange(awaits_news, true)) {
      poller_news.async_wait(Descriptor::wait_read,
                             [this](boost::system::error_code /*never_cancelled*/) { awaits_news = false; });
    }
    context.run_one();
    return !awaits_news || poller.has_work();
  }

  Poller poller;
  bool awaits_news = false;
  Tasks running;
  std::atomic<std::thread::id> thread;
  std::atomic<bool> stopped = false;

  std::mutex mutex;
  Tasks tasks;
  bool asleep = false;  // a post must wake it

  boost::asio::io_context context{1};
  boost::asio::executor_work_guard<Executor> keep_running{context.get_executor()};
  Descriptor poller_news{context, poller.descriptor()};
};

EventLoop::EventLoop(bool try_io_uring) : state_(std::make_unique<State>(try_io_uring)) {}

EventLoop::~EventLoop() = default;

void EventLoop::run() {
  State& state = *state_;
  state.thread = std::this_thread::get_id();
  while (!state.stopped) {
    if (state.await_work() && !state.stopped) state.poller.poll();
    state.run_tasks();
    if (!state.stopped) state.poller.flush();
  }
  state.thread = std::thread::id{};
}

void EventLoop::stop() {
  state_->stopped = true;
  state_->context.stop();
}

void EventLoop::post(std::function<void()> task) {
  std::unique_lock lock{state_->mutex};
  state_->tasks.push_back(std::move(task));
  const bool asleep = std::exchange(state_->asleep, false);
  lock.unlock();
  if (asleep && !is_current()) boost::asio::post(state_->context, [] {});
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

bool EventLoop::is_current() const { return state_->thread == std::this_thread::get_id(); }

boost::asio::io_context& EventLoop::context() { return state_->context; }

Poller& EventLoop::poller() { return state_->poller; }

const std::string& EventLoop::why_no_io_uring() const { return state_->poller.transfers().why_no_io_uring(); }

}  // namespace bloomery
