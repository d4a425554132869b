#pragma once

#include <optional>
#include <string>

#include "common/cluster/etcd/contents.hpp"

// The transactions that change a cluster's members. Each takes effect only if what it was planned from still
// holds, so the caller reads again and plans again when one does not succeed.
namespace bloomery::etcd {

struct JoinRequest {
  Member self;
  ClusterId cluster = 0;  // from the data directory; 0 if it has none
  std::optional<std::uint32_t> replicas;
  std::optional<std::uint32_t> shards;

  [[nodiscard]] Settings settings_over(const Settings& others) const {
    return {replicas.value_or(others.replicas), shards.value_or(others.shards)};
  }
};

// Fails for what no waiting can mend.
Result<void> may_join(const Contents& contents, const JoinRequest& request);

// A replaced member can never come back, so others must hold each of its shards. The error is `unavailable`
// if they may, but are not running: their directories may be as empty as this one.
Result<void> may_replace(const Contents& contents, const ClusterView& view, const JoinRequest& request);

// Empty if the node is on record as it is. Replaces another member of its name, if that one stays absent.
std::optional<Transaction> plan_join(const Contents& contents, const JoinRequest& request);

// Empty if the cluster is founded, or has too few members.
std::optional<Transaction> plan_founding(const Contents& contents, ClusterId id);

struct Step {
  Transaction transaction;
  bool last = true;
};

Result<Step> plan_draining(const Contents& contents, const std::string& name, bool draining);
Result<Step> plan_removal(const Contents& contents, const ClusterView& view, const std::string& name);

// The founding comes in the last step, so nobody takes a half-restored store for whole.
Result<Step> plan_restore(const Contents& contents, const ClusterView& view, std::uint64_t restored_at_ms);

}  // namespace bloomery::etcd
