#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "router/cluster/lost_shards.hpp"

namespace bloomery {

// The shards that have no current copy, and what giving up their keys touches (R20).
struct Loss {
  std::vector<ShardCopy> shards;
  std::set<std::string> filters;
  std::vector<ShardId> unlisted;  // whose catalog could not be read, so `filters` may lack some
  bool accepted = false;
};

// Both take the best copy of every shard. This one changes nothing.
void list_loss(const Clock& clock, ShardClient& client, std::vector<ShardCopy> copies, Done<Loss> done);

// Has each such copy lead, marks the filters, makes the partitions that they lack, and only then opens the
// shards to clients. If it is cut short they stay closed, and the next call finishes the job.
void accept_loss(const Clock& clock, ShardClient& client, std::vector<ShardCopy> copies, Done<Loss> done);

}  // namespace bloomery
