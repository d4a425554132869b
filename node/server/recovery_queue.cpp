#include "node/server/recovery_queue.hpp"

#include <utility>

namespace bloomery::node {
namespace {

// A request that has found its filter's name asks for the partitions next. They should not wait behind a
// shard that nobody needs.
constexpr Duration follow_up = 100ms;

}  // namespace

RecoveryQueue::RecoveryQueue(std::deque<ShardId> shards, Hooks hooks, Threads& threads, std::size_t count)
    : hooks_(std::move(hooks)),
      clock_(&threads.clock()),
      others_(std::move(shards)),
      others_not_before_(clock_->now() + follow_up) {
  while (threads_.size() < count) threads_.push_back(threads.start("recovery", [this] { return step(); }));
}

void RecoveryQueue::on_asked(ShardId shard, bool by_ping) {
  {
    const std::scoped_lock lock{mutex_};
    if (std::erase(others_, shard) == 0) return;
    if (by_ping) return others_.push_front(shard);
    asked_.push_back(shard);
  }
  for (const auto& thread : threads_) thread->wake();
}

RecoveredShard RecoveryQueue::take(ShardId shard) {
  const std::scoped_lock lock{mutex_};
  RecoveredShard taken = std::move(recovered_.at(shard));
  recovered_.erase(shard);
  return taken;
}

void RecoveryQueue::stop() {
  {
    const std::scoped_lock lock{mutex_};
    asked_.clear();
    others_.clear();
  }
  for (const auto& thread : threads_) thread->wake();
  for (const auto& thread : threads_) thread->join();
}

std::optional<Duration> RecoveryQueue::step() {
  std::unique_lock lock{mutex_};
  const bool was_asked = !asked_.empty();
  std::deque<ShardId>& waiting = was_asked ? asked_ : others_;
  if (waiting.empty()) return std::nullopt;
  if (const Duration left = others_not_before_ - clock_->now(); !was_asked && left > 0s) return left;
  const ShardId shard = waiting.front();
  waiting.pop_front();
  lock.unlock();

  Result<RecoveredShard> recovered = hooks_.recover(shard);
  if (!recovered) {
    hooks_.on_failed(recovered.error());
    return std::nullopt;
  }
  lock.lock();
  recovered_.emplace(shard, *std::move(recovered));
  if (was_asked) others_not_before_ = clock_->now() + follow_up;
  lock.unlock();
  hooks_.on_recovered(shard);
  return 0s;
}

}  // namespace bloomery::node
