#include "router/cluster/recovery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <string>

#include "common/cluster/client/shard_transport.hpp"

namespace bloomery {
namespace {

constexpr ErrorCode refused = ErrorCode::precondition_failed;

// More than silent nodes can have made by themselves, so that what they remember never counts as newer.
constexpr std::uint64_t unseen_changes = 1'000'000;

bool known(const ShardRecord& record) { return record.includes(record.leader); }

// If a denial was lost this is too high, and then the shards in excess lack a record and nothing is restored.
std::uint32_t count_shards(const std::vector<NodeSurvey>& surveys) {
  std::uint32_t shards = limits::shards;
  for (const NodeSurvey& survey : surveys) shards = std::min(shards, survey.first_denied);
  return shards;
}

Result<std::vector<ShardRecord>> newest_records(const ClusterView& view, std::uint32_t shards,
                                                const std::vector<NodeSurvey>& surveys) {
  std::vector<ShardRecord> newest = view.records;
  newest.resize(shards);
  for (const NodeSurvey& survey : surveys) {
    for (const auto& [shard, record] : survey.records) {
      if (shard >= shards) return fail(refused, "the nodes disagree on the number of shards");
      if (known(record) && (!known(newest[shard]) || record.newer_than(newest[shard])))
        newest[shard] = record;
    }
  }
  const auto lost = std::ranges::find_if_not(newest, known);
  if (lost == newest.end() && !newest.empty()) return newest;
  std::vector<std::string> asked;
  asked.reserve(surveys.size());
  for (const NodeSurvey& survey : surveys) asked.push_back(survey.node.name);
  return fail(refused, "none of {} told of shard {}; start the nodes that hold it", fmt::join(asked, ", "),
              lost - newest.begin());
}

bool answered(const std::vector<NodeSurvey>& surveys, NodeId node, ShardId shard) {
  return std::ranges::any_of(surveys, [&](const NodeSurvey& survey) {
    return survey.node.id == node && survey.records.contains(shard);
  });
}

// Only an accepted loss leaves a set of one short of a replica. A set of two may be all of two, or what is
// left of three.
Result<std::uint32_t> infer_replicas(const std::vector<ShardRecord>& records) {
  std::map<std::size_t, std::size_t> shards_by_size;
  for (const ShardRecord& record : records) ++shards_by_size[record.in_sync.size()];
  if (shards_by_size.contains(1) && shards_by_size.rbegin()->first <= 2) return 1;
  const std::size_t usual =
      std::ranges::max_element(shards_by_size, {}, [](const auto& entry) { return entry.second; })->first;
  if (usual % 2 == 1) return static_cast<std::uint32_t>(usual);
  return fail(
      refused,
      "most shards have {} replicas in sync, which leaves the cluster's --replicas in doubt; give it as "
      "in `cluster recover --replicas 3`, or ?replicas=3",
      usual);
}

Result<std::uint32_t> settle_replicas(const ClusterView& view, const std::vector<ShardRecord>& records,
                                      const RecoveryOptions& options) {
  const std::optional<std::uint32_t> given = options.replicas;
  if (view.founded() && given.value_or(view.replicas) != view.replicas) {
    return fail(refused, "replicas is {}, but the cluster has {}", given.value_or(0), view.replicas);
  }
  if (view.founded()) return view.replicas;
  Result<std::uint32_t> replicas = given ? *given : infer_replicas(records);
  for (const ShardRecord& record : records) {
    if (!replicas || record.in_sync.size() > *replicas / 2 || options.accept_loss) continue;
    return fail(
        refused,
        "a shard has {} replicas in sync, too few for a cluster with --replicas {}; if an accepted loss "
        "left it so, give --accept-loss again",
        record.in_sync.size(), *replicas);
  }
  return replicas;
}

}  // namespace

std::vector<Member> nodes_to_survey(const ClusterView& view) {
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

Result<ClusterView> rebuild_view(const ClusterView& view, const std::vector<NodeSurvey>& surveys,
                                 const RecoveryOptions& options) {
  ClusterView next{.id = cluster_to_reach(view), .founders = view.founders};
  next.shards = view.founded() ? view.shards : count_shards(surveys);
  for (const NodeSurvey& survey : surveys) next.members.push_back(survey.node);

  auto records = newest_records(view, next.shards, surveys);
  if (!records) return fail(records.error());
  next.records = *std::move(records);
  const auto replicas = settle_replicas(view, next.records, options);
  if (!replicas) return fail(replicas.error());
  next.replicas = *replicas;

  // Without the marks, an older copy would pass for a current one as soon as the records are back (R17).
  next.marks = view.marks;
  for (const NodeSurvey& survey : surveys) {
    for (const auto& [shard, report] : survey.reports) {
      if (report.mark > next.mark(shard)) next.marks[shard] = report.mark;
    }
  }

  // Being a founder matters only for a shard that is still as it was founded.
  std::set<NodeId> founders{next.founders.begin(), next.founders.end()};
  for (const ShardRecord& record : next.records) {
    if (record.version == 0) founders.insert(record.in_sync.begin(), record.in_sync.end());
  }
  next.founders.assign(founders.begin(), founders.end());
  return next;
}

Result<void> check_confirmed(const ClusterView& next, const std::vector<NodeSurvey>& surveys, bool force) {
  std::set<std::string> missing;
  std::size_t doubted = 0;
  bool forcible = true;
  for (ShardId shard = 0; shard < next.shards; ++shard) {
    std::uint32_t silent = 0;
    for (const NodeId node : next.records[shard].in_sync) {
      if (answered(surveys, node, shard)) continue;
      missing.insert(next.name_of(node));
      ++silent;
    }
    doubted += silent > 0 ? 1 : 0;
    // A majority could have gone on with no help from any other node.
    forcible = forcible && silent < next.majority();
  }
  if (missing.empty() || (force && forcible)) return {};
  return fail(
      refused, "no answer from {}, which may know newer records of {} of the {} shards; {}",
      fmt::join(missing, ", "), doubted, next.shards,
      forcible ? "start what is missing. If it is gone for good, and never ran while the others were "
                 "away, use `cluster recover --force`, or ?force=true"
               : "that is a majority of some shard's replicas, so start what is missing. If it is gone for "
                 "good, `cluster recover --force` lists what would be lost");
}

void reserve_for_silent(ClusterView& next, const std::vector<NodeSurvey>& surveys) {
  for (ShardId shard = 0; shard < next.shards; ++shard) {
    ShardRecord& record = next.records[shard];
    std::vector<NodeId> silent = record.in_sync;
    std::erase_if(silent, [&](NodeId node) { return answered(surveys, node, shard); });
    if (silent.size() < next.majority()) continue;
    record = {record.version + unseen_changes, record.epoch + unseen_changes, silent.front(), silent};
  }
}

}  // namespace bloomery
