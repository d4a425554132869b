#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>

#include "common/cluster/client/shard_client.hpp"
#include "node/serving/proposer.hpp"

namespace bloomery::node {

// Has other shards carry out the creates and drops that the catalog holds unfinished, whoever began them
// (R5).
class IntentDriver {
 public:
  IntentDriver(const Core& core, Proposer& proposer, ShardClient& client)
      : core_(core), proposer_(proposer), client_(client) {}

  // Only while the leader serves.
  void advance();

 private:
  // Shared with the client's callbacks, which may outlive this epoch.
  struct Attempt {
    std::size_t unanswered = 0;
    bool unsure = false;
    std::optional<Error> failure;
    bool concluded = false;
    Instant started;
  };

  [[nodiscard]] std::shared_ptr<Attempt> start(const Descriptor& descriptor, const Intent& intent);

  const Core& core_;
  Proposer& proposer_;
  ShardClient& client_;
  std::map<LogIndex, std::shared_ptr<Attempt>> attempts_;  // by intent
};

}  // namespace bloomery::node
