#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "common/cluster/client/shard_client.hpp"
#include "node/serving/split_planner.hpp"

namespace bloomery::node {

// Has other shards carry out the steps that the catalog holds unfinished, whoever began them (R5).
class IntentDriver {
 public:
  IntentDriver(const HostedShard& shard, Proposer& proposer, ShardClient& client, SplitPlanner& splits)
      : shard_(shard), proposer_(proposer), client_(client), splits_(splits) {}

  // Only while the leader serves.
  void advance();

  // The router of this import is alive.
  void keep_alive(FilterId import) { heard_[import] = shard_.context.time.awake(); }

 private:
  // Shared with the client's callbacks, which may outlive this epoch.
  struct Attempt {
    std::size_t unanswered = 0;
    bool unsure = false;
    std::optional<Error> failure;
    bool finished = false;
    Instant started;
  };

  [[nodiscard]] bool waits(const Descriptor& descriptor, const Intent& intent);
  [[nodiscard]] std::shared_ptr<Attempt> start(const Descriptor& descriptor, const Intent& intent);

  const HostedShard& shard_;
  Proposer& proposer_;
  ShardClient& client_;
  SplitPlanner& splits_;
  // By intent. One entry may begin those of several names.
  std::map<std::pair<LogIndex, std::string>, std::shared_ptr<Attempt>> attempts_;
  std::map<FilterId, Instant> heard_;
};

}  // namespace bloomery::node
