#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "common/base/error.hpp"
#include "common/base/limits.hpp"
#include "common/cluster/cluster_view.hpp"
#include "common/protocol/shard_call.hpp"

// Works out what a store that was lost or rolled back must hold, from what the replicas remember (R13).
namespace bloomery {

struct RecoveryOptions {
  // The operator's word that the nodes which do not answer did not carry on without those that do.
  bool force = false;

  // For a router that never saw the store whole, where the records leave it in doubt.
  std::optional<std::uint32_t> replicas;

  // The operator's word that no better copy of any shard will come back (R20). It includes `force`.
  bool accept_loss = false;
};

// What one node said. It has no entry for a shard about which it gave no answer, and an empty record for one
// that it has never heard of.
struct NodeSurvey {
  Member node;
  std::map<ShardId, ShardRecord> records;
  ShardId first_denied = limits::shards;  // the lowest that it says is no shard of its cluster
  std::map<ShardId, response::Report> reports;
};

// The nodes to ask: those present that belong to the cluster, and the members last known.
[[nodiscard]] std::vector<Member> nodes_to_survey(const ClusterView& view);

// The view with the newest records that anyone knows.
[[nodiscard]] Result<ClusterView> rebuild_view(const ClusterView& view,
                                               const std::vector<NodeSurvey>& surveys,
                                               const RecoveryOptions& options);

// `precondition_failed` if a record newer than those of `next` might exist.
//
// Only a node in a record's in-sync set can swap in the next one, and any of them can, unseen by the rest: it
// takes over, copies the shard to another node, and drops the others (R12). So not even the leader can vouch
// for a record. It is certainly the last only when its whole set knows of no newer one.
[[nodiscard]] Result<void> check_confirmed(const ClusterView& next, const std::vector<NodeSurvey>& surveys,
                                           bool force);

// Where a majority of a shard's replicas is silent, leaves only those in its set, so that no other leads it
// unless the loss is accepted.
void reserve_for_silent(ClusterView& next, const std::vector<NodeSurvey>& surveys);

}  // namespace bloomery
