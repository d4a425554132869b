#include "common/net/http/connection.hpp"

#include "common/net/poller.hpp"

namespace bloomery::http {
namespace {

// For a client that rests, or whose window is full.
constexpr Duration retry_period = 1ms;

void schedule_turn(const std::shared_ptr<Worker>& worker) {
  if (worker->queue.empty() || std::exchange(worker->turn_is_due, true)) return;
  worker->loop.poller().after_poll([worker] {
    const bool more = worker->queue.run_turn(boot_clock().now());
    worker->turn_is_due = false;
    if (more) return schedule_turn(worker);
    if (worker->queue.empty() || std::exchange(worker->turn_is_timed, true)) return;
    worker->loop.after(retry_period, [worker] {
      worker->turn_is_timed = false;
      schedule_turn(worker);
    });
  });
}

}  // namespace

void Connection::wait_for_turn(std::function<void()> start) {
  worker_->throttled.add();
  worker_->queue.wait(flow_, [self = shared_from_this(), start = std::move(start)] { start(); });
  schedule_turn(worker_);
}

void Connection::end_turn(std::size_t reply_bytes) {
  worker_->queue.finish(flow_, reply_bytes, boot_clock());
  schedule_turn(worker_);
}

bool Connection::lacks_memory() const {
  const Budget& budget = *worker_->budget;
  if (!budget.spent()) return false;
  return !budget.has_reserve() || flow_.client().reply_bytes >= Buffer::large_bytes ||
         FairQueue::is_heavy(flow_, boot_clock().now());
}

}  // namespace bloomery::http
