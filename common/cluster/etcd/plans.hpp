#pragma once

#include <optional>
#include <string>

#include "common/cluster/etcd/admission.hpp"

// The transactions that change a cluster's members. Each takes effect only if what it was planned from still
// holds, so the caller reads again and plans again when one does not succeed.
namespace bloomery::etcd {

// Empty if the node is on record as it is. Replaces another member of its name, if that one stays absent.
std::optional<Transaction> plan_join(const Contents& contents, const JoinRequest& request);

// Empty if the cluster is founded, or has too few members.
std::optional<Transaction> plan_founding(const Contents& contents, ClusterId id);

// Empty if etcd has all that is `known`, and the members allow no higher version (R21).
std::optional<Transaction> plan_history(const Contents& contents, History known);

// Declares a member absent if it is still down, or ends its absence (R29).
Transaction plan_absence(const Contents& contents, const Member& member, bool absent);

struct Step {
  Transaction transaction;
  bool last = true;
};

Result<Step> plan_draining(const Contents& contents, const ClusterView& view, const std::string& name,
                           bool draining);
Result<Step> plan_removal(const Contents& contents, const ClusterView& view, const std::string& name);

// The founding comes in the last step, so nobody takes a half-restored store for whole. The view's
// version is not used: `history` has it.
Result<Step> plan_restore(const Contents& contents, const ClusterView& view, const History& history,
                          std::uint64_t restored_at_ms);

}  // namespace bloomery::etcd
