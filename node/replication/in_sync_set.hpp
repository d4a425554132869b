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
  explicit InSyncSet(const Core& core) { refresh(core); }

  // The followers that may be in the set as etcd has it. Each must sync every write and grant every lease.
  [[nodiscard]] const std::set<NodeId>& required() const { return required_; }

  // Whether a required follower is holding up commits.
  [[nodiscard]] bool blocked(const Core& core, const ProgressByNode& followers) const;
  [[nodiscard]] bool cannot_swap(const ThreadContext& context) const;

  // `committed` includes all that earlier epochs may have committed.
  void steer(Core& core, const ProgressByNode& followers, LogIndex committed);

  void on_record(const Core& core);
  void on_swap(const Core& core, std::uint64_t serial, SwapOutcome outcome);

 private:
  void choose_joining(const Core& core, const ProgressByNode& followers);
  [[nodiscard]] std::vector<NodeId> next_set(const Core& core, const ProgressByNode& followers,
                                             LogIndex committed) const;
  void refresh(const Core& core);

  std::set<NodeId> joining_;
  std::set<NodeId> proposed_;  // added by the swap in flight
  std::set<NodeId> in_doubt_;  // added by swaps that timed out and may still land
  std::set<NodeId> required_;
  std::optional<std::uint64_t> swap_;
  std::optional<Instant> trying_since_;
  Instant not_before_;
};

}  // namespace bloomery::node
