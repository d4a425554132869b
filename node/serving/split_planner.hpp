#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/cluster/client/shard_client.hpp"
#include "node/serving/proposer.hpp"

namespace bloomery::node {

// Begins the splits of the filters whose home is this shard, one at a time for each, until none of a filter's
// partitions is too large. It holds nothing that must last: the next add tells a new leader again.
class SplitPlanner {
 public:
  SplitPlanner(HostedShard& shard, Proposer& proposer, ShardClient& client)
      : shard_(shard), proposer_(proposer), client_(client) {}

  void want(const std::string& name) { watches_[name].wanted = true; }

  // Leaves the name free for a moment, for a request that a row of splits would keep waiting.
  void hold(const std::string& name);

  // Whether a split of it is in the log, and not yet in the catalog.
  [[nodiscard]] bool is_beginning(const std::string& name) const;

  void on_ended(const Descriptor& filter, const std::optional<Error>& failure);

  // Only while the leader serves.
  void advance();
  [[nodiscard]] bool idle() const { return watches_.empty(); }

 private:
  // Shared with the client's callbacks, which may outlive this epoch.
  struct Survey {
    Descriptor filter;
    std::size_t awaited = 0;
    bool failed = false;
    bool begins_split = false;                       // it awaits that entry, and no shard's sizes
    std::optional<response::PartitionSize> largest;  // of those that are oversized
  };

  struct Watch {
    bool wanted = false;
    Instant not_before;
    Duration pause{};  // after the last failure
    std::shared_ptr<Survey> survey;
  };

  // False once there is no more to do for the name.
  [[nodiscard]] bool step(const std::string& name, Watch& watch);
  [[nodiscard]] std::shared_ptr<Survey> survey(Descriptor filter);
  void back_off(Watch& watch) const;

  HostedShard& shard_;
  Proposer& proposer_;
  ShardClient& client_;
  std::map<std::string, Watch> watches_;
};

}  // namespace bloomery::node
