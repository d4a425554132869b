#pragma once

#include <cstddef>

#include "node/serving/idle_reviewer.hpp"

namespace bloomery::node {

// Logs what the passing of time calls for, whether or not any request comes: expiries, rotations, and the
// time itself. It looks only at what is due next, however many filters there are.
class Scheduler {
 public:
  Scheduler(HostedShard& shard, const Leader& leader, Proposer& proposer, ShardClient& client)
      : shard_(shard),
        leader_(leader),
        proposer_(proposer),
        reviewer_(shard, leader, proposer, client),
        started_(leader.time()) {}

  void advance();
  void on_tick();

  // Nothing will be due for this long, up to timing::longest_idle. It is negative if something is.
  [[nodiscard]] Duration idle_for() const;

 private:
  [[nodiscard]] ShardTime next_logging_of_time(ShardTime now) const;
  void expire(ShardTime now);
  void rotate(ShardTime now);
  void rotate_to_larger(PartitionId id, std::uint64_t bytes);
  void wake(ShardTime now);

  HostedShard& shard_;
  const Leader& leader_;
  Proposer& proposer_;
  IdleReviewer reviewer_;
  ShardTime started_;
  std::size_t expiring_ = 0;  // entries under way
  bool rotating_ = false;
};

}  // namespace bloomery::node
