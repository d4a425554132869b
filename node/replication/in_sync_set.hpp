#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "common/cluster/config_store.hpp"
#include "node/replication/follower_progress.hpp"

namespace bloomery::node {

// A leader's changes to the in-sync set: toward the target, and away from followers that fail (R11, R12).
class InSyncSet {
 public:
  InSyncSet(const Group& group, const ProgressByNode& followers) : group_(group), followers_(followers) {
    refresh();
  }

  // The followers that may be in the set as etcd has it. Each must sync every write and grant every lease.
  [[nodiscard]] const std::set<NodeId>& required() const { return required_; }

  // Whether a required follower is holding up commits.
  [[nodiscard]] bool blocked() const;
  [[nodiscard]] bool cannot_swap() const;
  [[nodiscard]] bool settled() const { return !swap_ && !trying_since_ && in_doubt_.empty(); }

  // `committed` is the log's commit index, and `epoch_start` the first entry of this epoch.
  void update(LogIndex committed, LogIndex epoch_start);

  void on_record();
  void on_swap(std::uint64_t serial, SwapOutcome outcome);

 private:
  // Too few of the set take writes, so even a slow follower is better than none (R30).
  [[nodiscard]] bool lacks_majority() const;

  void choose_joining(LogIndex committed);
  [[nodiscard]] std::vector<NodeId> next_set(LogIndex committed) const;
  void refresh();

  const Group& group_;
  const ReplicaContext& context_ = group_.context;
  const ProgressByNode& followers_;
  std::set<NodeId> joining_;
  std::set<NodeId> proposed_;  // added by the swap in flight
  std::set<NodeId> in_doubt_;  // added by swaps that timed out and may still land
  std::set<NodeId> required_;
  std::optional<std::uint64_t> swap_;
  std::optional<Instant> trying_since_;
  Instant not_before_;
};

}  // namespace bloomery::node
