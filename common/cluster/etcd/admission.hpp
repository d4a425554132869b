#pragma once

#include <cstdint>
#include <optional>

#include "common/cluster/etcd/contents.hpp"
#include "common/cluster/etcd/options.hpp"

// Which processes a cluster lets in, as the table in docs/etcd.md has it.
namespace bloomery::etcd {

struct JoinRequest {
  Member self;
  ClusterId cluster = 0;  // from the data directory; 0 if it has none
  std::optional<std::uint32_t> replicas;
  std::optional<std::uint32_t> shards;
  NodeRole role;
  bool starting = true;  // false once it has joined, and only keeps its place

  [[nodiscard]] Settings settings_over(const Settings& others) const {
    return {replicas.value_or(others.replicas), shards.value_or(others.shards)};
  }
};

// These fail for what no waiting can mend.
Result<void> may_route(const History& history, const RouterRole& role);
Result<void> may_join(const Contents& contents, const ClusterView& view, const History& history,
                      const JoinRequest& request);

// Others must hold each shard of a member that is replaced. The error is `unavailable` if they may, but are
// not running: their directories may be as empty as this one.
Result<void> may_replace(const Contents& contents, const ClusterView& view, const JoinRequest& request);

// Of a member that is down: each of its shards must have another in-sync replica that runs.
Result<void> may_remove(const Contents& contents, const ClusterView& view, const Member& member);

}  // namespace bloomery::etcd
