#include "common/cluster/etcd/admission.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/quote.hpp"

namespace bloomery::etcd {
namespace {

constexpr ErrorCode refused = ErrorCode::precondition_failed;

// A shard that `node` is in sync for, and for which none of `others` is.
template <class Nodes>
std::optional<ShardId> shard_resting_on(NodeId node, const ClusterView& view, const Nodes& others) {
  const auto stands_in = [&](NodeId other) {
    return other != node && view.member(other) != nullptr && others.contains(other);
  };
  for (ShardId shard = 0; shard < view.records.size(); ++shard) {
    const ShardRecord& record = view.records[shard];
    if (record.includes(node) && std::ranges::none_of(record.in_sync, stands_in)) return shard;
  }
  return std::nullopt;
}

std::optional<std::string> name_on_record(const Contents& contents, NodeId node) {
  if (contents.members.contains(node)) return contents.members.at(node).value.name;
  if (contents.removed.contains(node)) return contents.removed.at(node).value.name;
  return std::nullopt;
}

Result<void> check_version(const History& history, ProtocolVersion own, std::string_view process) {
  if (history.version <= own) return {};
  return fail(ErrorCode::incompatible,
              "the cluster is at version {}, and {} speaks only version {}; upgrade it", history.version,
              process, own);
}

// A directory comes back to a name that another took from it, and whenever a shard may still need it (R18).
Result<void> check_not_removed(const Contents& contents, const ClusterView& view,
                               const JoinRequest& request) {
  const NodeId node = request.self.id;
  const auto removed = contents.removed.find(node);
  if (removed == contents.removed.end()) return {};
  const Tombstone& tombstone = removed->second.value;
  const bool replaced = !tombstone.by_operator && contents.member_named(tombstone.name) != nullptr;
  const bool in_sync =
      std::ranges::any_of(view.records, [node](const ShardRecord& record) { return record.includes(node); });
  if (request.starting && (replaced || in_sync)) return {};
  return fail(
      refused,
      "node {:016x} was removed from the cluster or replaced; start it with an empty data directory, and "
      "keep this one until `bloomery cluster status` says that the cluster is healthy",
      node);
}

// Before the founding, a secret is all that tells the nodes of two deployments apart.
Result<void> check_same_secret(const Contents& contents, const JoinRequest& request) {
  const std::vector<std::uint32_t> own = secret_hints(request.role.secret);
  const Member* other = nullptr;
  for (const auto& [node, stored] : contents.present) {
    const std::vector<std::uint32_t>& hints = stored.value.secret_hints;
    if (hints.empty() || !contents.members.contains(node)) continue;
    if (std::ranges::find_first_of(hints, own) != hints.end()) return {};
    other = &stored.value.member;
  }
  if (other == nullptr) return {};
  return fail(refused,
              "the --cluster-secret of this node differs from that of node {} at {}; give the same one, or "
              "for a separate cluster give all of its processes a --cluster NAME",
              quote(other->name), other->address);
}

// An empty directory may be a volume that is not mounted yet, or belong to another deployment.
Result<void> check_newcomer(const Contents& contents, const JoinRequest& request) {
  const Member& self = request.self;
  if (request.cluster != 0 || name_on_record(contents, self.id)) return {};
  if (Result<void> same = check_same_secret(contents, request); !same || !contents.founding) return same;
  if (const Member* namesake = contents.member_named(self.name)) {
    if (request.role.replace) return {};
    return fail(refused,
                "the data directory is new, but the cluster already has a node {}, at {}; check --data, and "
                "that its volume is mounted. If that node's data is lost, pass --replace. For a separate "
                "cluster, give all of its processes a --cluster NAME",
                quote(self.name), namesake->address);
  }
  if (request.role.join) return {};
  constexpr std::size_t most_named = 5;
  std::vector<std::string> nodes;
  for (const Member& member : contents.members_by_name()) {
    if (nodes.size() < most_named)
      nodes.push_back(fmt::format("{} at {}", quote(member.name), member.address));
  }
  return fail(refused,
              "etcd already holds a cluster of the default name, with nodes such as {}; to add this node to "
              "it, pass --join. For a separate cluster, give all of its processes a --cluster NAME",
              fmt::join(nodes, ", "));
}

}  // namespace

Result<void> may_route(const History& history, const RouterRole& role) {
  if (history.had_tokens && !role.has_tokens && !role.allow_anonymous) {
    return fail(refused,
                "this cluster has required tokens, and this router has none; give --token, or "
                "--allow-anonymous to let anyone in");
  }
  return check_version(history, newest_version, "this router");
}

Result<void> may_join(const Contents& contents, const ClusterView& view, const History& history,
                      const JoinRequest& request) {
  if (Result<void> readable = contents.readable(); !readable) return readable;
  if (contents.founding && request.cluster != 0 && contents.founding->value.id != request.cluster) {
    return fail(
        refused,
        "the data directory belongs to cluster {:016x}, but etcd holds cluster {:016x}; check --data, "
        "--etcd and --cluster",
        request.cluster, contents.founding->value.id);
  }
  for (const Result<void>& checked :
       {check_version(history, request.self.version, fmt::format("node {}", quote(request.self.name))),
        check_not_removed(contents, view, request), check_newcomer(contents, request)}) {
    if (!checked) return checked;
  }
  if (request.starting && history.had_secret && request.role.secret.empty() &&
      !request.role.allow_anonymous) {
    return fail(refused,
                "this cluster's nodes have required a secret, and this one has none; give --cluster-secret, "
                "or --allow-anonymous to let anyone in");
  }
  const std::string own_name = name_on_record(contents, request.self.id).value_or(request.self.name);
  if (own_name != request.self.name && contents.member_named(request.self.name) != nullptr) {
    return fail(refused,
                "the data directory is that of node {}, and {} is another member; check --data and --name",
                quote(own_name), quote(request.self.name));
  }
  // What a newcomer wrote into an emptied etcd does not bind the cluster that was there before.
  if (!contents.settings || (!contents.founding && request.cluster != 0)) return {};
  const Settings& recorded = contents.settings->value;
  if (request.settings_over(recorded) == recorded) return {};
  return fail(refused, "the cluster was made with --replicas {} and --shards {}; give those values, or none",
              recorded.replicas, recorded.shards);
}

Result<void> may_replace(const Contents& contents, const ClusterView& view, const JoinRequest& request) {
  const Member* old = contents.member_named(request.self.name);
  if (old == nullptr || old->id == request.self.id) return {};
  if (const auto shard = shard_resting_on(old->id, view, contents.members)) {
    return fail(refused,
                "the data directory is not the one that node {} had, which holds the last in-sync replica of "
                "shard {}; check --data, and that its volume is mounted",
                quote(old->name), *shard);
  }
  if (const auto shard = shard_resting_on(old->id, view, contents.present)) {
    return fail(
        ErrorCode::unavailable,
        "the data directory is not the one that node {} had, and no other in-sync replica of shard {} "
        "is running to fill it; check --data, and that its volume is mounted, or start the other nodes",
        quote(old->name), *shard);
  }
  return {};
}

Result<void> may_remove(const Contents& contents, const ClusterView& view, const Member& member) {
  const auto shard = shard_resting_on(member.id, view, contents.present);
  if (!shard) return {};
  return fail(refused,
              "node {} may hold the last in-sync replica of shard {}, since no other one is running; start "
              "one of them with its data directory. If all are gone for good, `bloomery cluster recover "
              "--accept-loss` gives up their keys",
              quote(member.name), *shard);
}

}  // namespace bloomery::etcd
