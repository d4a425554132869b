#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "common/metrics/families.hpp"
#include "router/cluster/verifier.hpp"

namespace bloomery {

// Has the replicas of each shard compared once a period, one shard at a time, and reports those that differ.
// A process has one.
//
// The time of day says whose turn it is, so a restart loses no progress and all routers agree. Each waits a
// random part of the turn, and then uses the digests that another has had taken since it began, if there are
// any. Between turns it looks at the latest digests of all shards, and so learns what others have found.
class ReplicaWatch {
 public:
  // Without a period it does nothing.
  ReplicaWatch(const Clock& clock, std::optional<Duration> period, std::uint64_t seed);

  // Call it often, always with one verifier and on its loop. The watch must outlive that verifier.
  void on_tick(Verifier& verifier);

  // By shard, the nodes that are suspected.
  [[nodiscard]] const std::map<ShardId, std::vector<std::string>>& differing() const { return differing_; }

 private:
  // A comparison of digests that are later than the entry `after`.
  struct Due {
    Instant at;
    LogIndex after = 0;
    bool confirms = false;  // the digests of that entry differed
  };

  [[nodiscard]] bool begin_turn(Verifier& verifier);
  [[nodiscard]] bool begin_comparison(Verifier& verifier);
  void begin_look(Verifier& verifier);
  void on_looked(const Comparison& latest);
  void on_compared(const Comparison& comparison, Due due);
  void raise_alarm(const Comparison& comparison);
  void clear_alarm(const Comparison& comparison);

  // Nothing else begins until the result has been called.
  [[nodiscard]] std::function<void(Comparison)> awaiting(std::function<void(const Comparison&)> then);

  const Clock& clock_;
  std::optional<Duration> period_;
  std::mt19937_64 random_;
  Instant started_at_;
  SharedView view_;
  Duration turn_length_{};
  bool busy_ = false;
  std::optional<std::int64_t> next_turn_;
  ShardId next_look_ = 0;
  Instant next_look_at_;
  std::map<ShardId, Due> due_;
  std::map<ShardId, std::vector<std::string>> differing_;

  metrics::Gauge differing_shards_{metrics::differing_shards};
  metrics::Counter equal_{metrics::comparisons, {{"outcome", "equal"}}};
  metrics::Counter different_{metrics::comparisons, {{"outcome", "different"}}};
  metrics::Counter failed_{metrics::comparisons, {{"outcome", "failed"}}};
};

}  // namespace bloomery
