#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "node/storage/disk/threads.hpp"
#include "node/storage/recovery.hpp"

namespace bloomery::node {

// Recovers the shards that a start did not wait for, beside the event loops: first those that are asked for.
class RecoveryQueue {
 public:
  // Called on the queue's threads.
  struct Hooks {
    std::function<Result<RecoveredShard>(ShardId)> recover;
    std::function<void(ShardId)> on_recovered;
    std::function<void(const Error&)> on_failed;
  };

  RecoveryQueue(std::deque<ShardId> shards, Hooks hooks, Threads& threads, std::size_t count);
  ~RecoveryQueue() { stop(); }
  RecoveryQueue(const RecoveryQueue&) = delete;
  RecoveryQueue& operator=(const RecoveryQueue&) = delete;

  // Any thread may call these two. A ping says less than other calls, as a router that starts pings every
  // shard.
  void on_asked(ShardId shard, bool by_ping);
  [[nodiscard]] RecoveredShard take(ShardId shard);  // once, after on_recovered

  // Waits only for those that are under way. No hook is called once it returns.
  void stop();

 private:
  std::optional<Duration> step();

  Hooks hooks_;
  const Clock* clock_;

  std::mutex mutex_;
  std::deque<ShardId> asked_;
  std::deque<ShardId> others_;
  Instant others_not_before_;
  std::map<ShardId, RecoveredShard> recovered_;

  std::vector<std::unique_ptr<Thread>> threads_;
};

}  // namespace bloomery::node
