#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/cluster/cluster_view.hpp"
#include "common/cluster/store_status.hpp"

namespace bloomery {

// It is draining, holds nothing and is due nothing, whether or not it still runs.
[[nodiscard]] bool drained(const ClusterView& view, const Member& member);

// By the records alone, every shard is fully replicated on live nodes, has elected the leader it should have,
// and is not due to move. A cluster whose store is lost is not healthy: it could not survive a failure.
[[nodiscard]] bool healthy(const ClusterView& view);

// For how long an answer counts as a sign of life.
constexpr Duration contact_lifetime = 4s;

// When each node, and each shard's leader, last answered one router.
struct Contacts {
  std::map<NodeId, Instant> nodes;
  std::map<ShardId, Instant> shards;
  std::map<ShardId, std::string> failures;  // since then
};

enum class MemberState : std::uint8_t {
  up,
  down,
  draining,
  drained,
  unreachable,  // it does not answer, and etcd has it as running or cannot be asked
  refused,      // too old for the cluster's version
};

[[nodiscard]] std::string_view to_string(MemberState state);

// What one router has seen of its cluster in the last few seconds.
struct Health {
  using Age = std::optional<Duration>;  // since the last answer; empty if there was none

  struct Node {
    Member member;
    MemberState state = MemberState::down;
    bool drained = false;
    Age age;
    bool slow = false;
  };
  struct Shard {
    bool available = false;
    bool under_replicated = false;
    Age age;
  };
  struct Etcd {
    bool reachable = false;
    Age age;
    std::vector<std::string> alarms;
  };

  bool healthy = false;
  std::vector<std::string> problems;  // sentences for an operator
  std::vector<std::string> notes;  // likewise, on what becomes of the shards of nodes that are or were down
  std::optional<Etcd> etcd;        // empty for `serve`
  std::vector<Node> nodes;
  std::vector<Shard> shards;
};

[[nodiscard]] Health assess(const ClusterView& view, const Contacts& contacts,
                            const std::optional<StoreStatus>& store, Instant now);

}  // namespace bloomery
