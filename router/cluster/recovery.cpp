#include "router/cluster/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>

#include "common/cluster/client/shard_transport.hpp"
#include "router/cluster/node_name.hpp"

namespace bloomery {
namespace {

constexpr ErrorCode refused = ErrorCode::precondition_failed;

bool known(const ShardRecord& record) { return record.includes(record.leader); }

// Up to the last shard that anyone knows. A shard that nobody knows has an empty record.
std::vector<ShardRecord> newest_records(const ClusterView& view, const std::vector<Testimony>& testimonies) {
  std::vector<ShardRecord> newest = view.records;
  for (const Testimony& testimony : testimonies) {
    for (const auto& [shard, record] : testimony.records) {
      if (!known(record)) continue;
      if (shard >= newest.size()) newest.resize(shard + 1);
      if (!known(newest[shard]) || record.newer_than(newest[shard])) newest[shard] = record;
    }
  }
  return newest;
}

bool answered(const std::vector<Testimony>& testimonies, NodeId node, ShardId shard) {
  return std::ranges::any_of(testimonies, [&](const Testimony& testimony) {
    return testimony.node.id == node && testimony.records.contains(shard);
  });
}

// A set of one is never short of a replica. A set of two may be all of two, or what is left of three.
Result<std::uint32_t> infer_replicas(const std::vector<ShardRecord>& records) {
  std::map<std::size_t, std::size_t> shards_by_size;
  for (const ShardRecord& record : records) ++shards_by_size[record.in_sync.size()];
  if (shards_by_size.contains(1)) return 1;
  const std::size_t usual =
      std::ranges::max_element(shards_by_size, {}, [](const auto& entry) { return entry.second; })->first;
  if (usual % 2 == 1) return static_cast<std::uint32_t>(usual);
  return fail(refused,
              "most shards have {} replicas in sync, which leaves the cluster's --replicas in doubt; give it",
              usual);
}

Result<void> settle_shape(ClusterView& next, const RecoveryOptions& options) {
  if (next.records.empty()) return fail(refused, "no node knows any shard; start the cluster's nodes first");
  const auto seen = static_cast<std::uint32_t>(next.records.size());
  if (next.shards == 0) next.shards = std::max(seen, options.shards.value_or(0));
  if (options.shards.value_or(next.shards) != next.shards) {
    return fail(refused, "shards is {}, but the cluster has {}", *options.shards, next.shards);
  }
  next.records.resize(next.shards);
  if (const auto lost = std::ranges::find_if_not(next.records, known); lost != next.records.end()) {
    return fail(refused, "no node that answered knows shard {}; start the others",
                lost - next.records.begin());
  }

  if (next.replicas == 0) {
    const Result<std::uint32_t> replicas =
        options.replicas ? *options.replicas : infer_replicas(next.records);
    if (!replicas) return fail(replicas.error());
    next.replicas = *replicas;
  }
  if (options.replicas.value_or(next.replicas) != next.replicas) {
    return fail(refused, "replicas is {}, but the cluster has {}", *options.replicas, next.replicas);
  }
  for (const ShardRecord& record : next.records) {
    if (record.in_sync.size() >= next.majority()) continue;
    return fail(refused, "a shard has {} replicas in sync, too few for a cluster of {}",
                record.in_sync.size(), next.replicas);
  }
  return {};
}

Result<void> check_vouched(const ClusterView& next, const std::vector<Testimony>& testimonies, bool force) {
  std::set<std::string> missing;
  std::size_t doubted = 0;
  bool forcible = true;
  for (ShardId shard = 0; shard < next.shards; ++shard) {
    std::uint32_t silent = 0;
    for (const NodeId node : next.records[shard].in_sync) {
      if (answered(testimonies, node, shard)) continue;
      missing.insert(node_name(next, node));
      ++silent;
    }
    doubted += silent > 0 ? 1 : 0;
    // A majority could have gone on with no help from any other node.
    forcible = forcible && silent < next.majority();
  }
  if (missing.empty() || (force && forcible)) return {};
  return fail(refused, "no answer from {}, which may know newer records of {} of the {} shards; {}",
              fmt::join(missing, ", "), doubted, next.shards,
              forcible ? "start what is missing, or use force if it never ran while the others were away"
                       : "that is a majority of some shard's replicas, so start what is missing");
}

}  // namespace

std::vector<Member> witnesses(const ClusterView& view) {
  const ClusterId cluster = cluster_to_reach(view);
  std::vector<Member> nodes;
  for (Member node : view.present) {
    const auto belongs = view.cluster_of.find(node.id);
    const Member* member = view.member(node.id);
    if (member == nullptr && (belongs == view.cluster_of.end() || belongs->second != cluster)) continue;
    node.draining = member != nullptr && member->draining;
    nodes.push_back(std::move(node));
  }
  for (const Member& member : view.members) {
    const auto stands_for = [&](const Member& node) {
      return node.id == member.id || node.name == member.name;
    };
    if (std::ranges::none_of(nodes, stands_for)) nodes.push_back(member);
  }
  std::ranges::stable_sort(nodes, {}, &Member::name);
  return nodes;
}

Result<ClusterView> rebuild_view(const ClusterView& view, const std::vector<Testimony>& testimonies,
                                 const RecoveryOptions& options) {
  ClusterView next{.id = cluster_to_reach(view), .founders = view.founders};
  if (view.founded()) {
    next.shards = view.shards;
    next.replicas = view.replicas;
  }
  for (const Testimony& testimony : testimonies) next.members.push_back(testimony.node);
  next.records = newest_records(view, testimonies);
  if (const Result<void> shaped = settle_shape(next, options); !shaped) return fail(shaped.error());
  if (const Result<void> vouched = check_vouched(next, testimonies, options.force); !vouched) {
    return fail(vouched.error());
  }

  // Being a founder matters only for a shard that is still as it was founded.
  std::set<NodeId> founders{next.founders.begin(), next.founders.end()};
  for (const ShardRecord& record : next.records) {
    if (record.version == 0) founders.insert(record.in_sync.begin(), record.in_sync.end());
  }
  next.founders.assign(founders.begin(), founders.end());
  return next;
}

}  // namespace bloomery
