#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "common/protocol/ids.hpp"
#include "common/protocol/shard_record.hpp"
#include "common/wire/version.hpp"

namespace bloomery {

struct Member {
  NodeId id = 0;
  std::string name;
  std::string address;  // HOST:PORT, where peers and routers reach it
  std::string zone;
  bool draining = false;
  ProtocolVersion version = newest_version;  // the newest that it speaks
  bool absent = false;  // it was down for --replace-after, so its shards belong elsewhere (R29)

  bool operator==(const Member&) const = default;
};

// For each shard, the nodes that should hold it. The first should lead.
using Placement = std::vector<std::vector<NodeId>>;

// For each shard, the latest entry that is known to be committed (R17).
using Marks = std::map<ShardId, LogPosition>;

inline void raise_marks(Marks& marks, const Marks& others) {
  for (const auto& [shard, mark] : others) marks[shard] = std::max(marks[shard], mark);
}

// What one process knows of the cluster at one moment. It may be stale, so safety never rests on it.
struct ClusterView {
  ClusterId id = 0;  // 0 until the cluster is founded; `founders`, `records` and `target` are empty till then
  std::uint32_t shards = 0;
  std::uint32_t replicas = 0;
  std::vector<NodeId> founders;
  std::vector<Member> members;       // by name
  std::set<NodeId> alive;            // only a hint
  std::vector<ShardRecord> records;  // one for each shard
  Placement target;

  // The store's data is gone or rolled back. The fields above, but for `alive`, are the last good ones, if
  // there were any, and no swap succeeds until the store is restored.
  bool store_lost = false;

  // The nodes that announce themselves now, members or not, by name; and the cluster that each belongs to
  // (0 if none yet). Both stay current while the store is lost.
  std::vector<Member> present;
  std::map<NodeId, ClusterId> cluster_of;

  ProtocolVersion version = newest_version;  // the cluster's (R21)

  // Nodes that registered although they are too old for that version, by name. They are not members.
  std::vector<Member> outdated;

  Marks marks;

  std::set<NodeId> slow;  // the members that say so of their disks (R30); only for people

  [[nodiscard]] LogPosition mark(ShardId shard) const {
    const auto found = marks.find(shard);
    return found == marks.end() ? LogPosition{} : found->second;
  }

  [[nodiscard]] bool founded() const { return id != 0; }
  [[nodiscard]] std::uint32_t majority() const { return replicas / 2 + 1; }

  // Null for a node that is no member.
  [[nodiscard]] const Member* member(NodeId node) const {
    const auto found = std::ranges::find(members, node, &Member::id);
    return found == members.end() ? nullptr : &*found;
  }

  // A record can name a node that is no member, and then its id has to do.
  [[nodiscard]] std::string name_of(NodeId node) const {
    const Member* known = member(node);
    return known != nullptr ? known->name : fmt::format("{:016x}", node);
  }

  bool operator==(const ClusterView&) const = default;
};

using SharedView = std::shared_ptr<const ClusterView>;

}  // namespace bloomery
