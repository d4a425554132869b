#include "common/cluster/etcd/plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/cluster/health.hpp"
#include "common/cluster/placement.hpp"

namespace bloomery::etcd {
namespace {

constexpr std::size_t operations_per_step = 100;

Settings settings_in(const Contents& contents) {
  return contents.settings ? contents.settings->value : Settings{};
}

// Every change of members rewrites the settings, so of two that were planned together only one succeeds.
Transaction guarded(const Contents& contents, const Settings& settings) {
  return {
      .conditions = {HasRevision{keys::settings, contents.settings ? contents.settings->raw.revision : 0},
                     HasRevision{keys::founding, contents.founding ? contents.founding->raw.revision : 0}},
      .then = {Put{keys::settings, encode(settings)}}};
}

void put(Transaction& transaction, const Member& member) {
  transaction.then.emplace_back(Put{keys::member(member.id), encode(member)});
}

void bury(Transaction& transaction, const Member& member) {
  transaction.then.emplace_back(Delete{keys::member(member.id)});
  transaction.then.emplace_back(Put{keys::removed(member.id), encode(Tombstone{member.name})});
}

void put(Transaction& transaction, const Founding& founding, const Placement& placement) {
  transaction.then.emplace_back(Put{keys::first_placement, encode(FirstPlacement{placement})});
  transaction.then.emplace_back(Put{keys::founding, encode(founding)});
}

std::size_t members_not_draining(const Contents& contents) {
  return static_cast<std::size_t>(std::ranges::count(contents.members_by_name(), false, &Member::draining));
}

tl::unexpected<Error> no_such_member(const std::string& name) {
  return fail(ErrorCode::not_found, "no node is named {:?}; `bloomery cluster status` lists them", name);
}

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

const Member* predecessor(const Contents& contents, const JoinRequest& request) {
  const Member* namesake = contents.member_named(request.self.name);
  return namesake != nullptr && namesake->id != request.self.id ? namesake : nullptr;
}

Result<void> check_restorable(const Contents& contents, const ClusterView& view) {
  if (Result<void> readable = contents.readable(); !readable) return readable;
  const Settings settings{view.replicas, view.shards};
  if (Result<void> checked = check(settings); !checked) return checked;
  const auto led = [](const ShardRecord& record) { return record.includes(record.leader); };
  if (!view.founded() || view.records.size() != view.shards || !std::ranges::all_of(view.records, led)) {
    return fail(ErrorCode::invalid_request, "a restore needs the cluster's id and a record of every shard");
  }
  std::set<std::string> names;
  std::set<NodeId> ids;
  for (const Member& member : view.members) {
    if (Result<void> checked = check(member); !checked) return checked;
    if (!names.insert(member.name).second || !ids.insert(member.id).second) {
      return fail(ErrorCode::invalid_request, "two nodes have the name or the id of {:?}", member.name);
    }
  }
  if (contents.founding && contents.founding->value.id != view.id) {
    return fail(ErrorCode::precondition_failed,
                "etcd holds cluster {:016x}, not {:016x}; stop that one's nodes and delete its keys first",
                contents.founding->value.id, view.id);
  }
  if (contents.founding && contents.settings && contents.settings->value != settings) {
    return fail(ErrorCode::precondition_failed, "etcd records other --replicas or --shards for this cluster");
  }
  return {};
}

void restore_members(Transaction& transaction, const Contents& contents, const ClusterView& view) {
  for (const Member& member : view.members) {
    if (transaction.then.size() >= operations_per_step) return;
    const Member* namesake = contents.member_named(member.name);
    if (contents.removed.contains(member.id) || (namesake != nullptr && *namesake == member)) continue;
    if (namesake != nullptr && view.member(namesake->id) == nullptr) bury(transaction, *namesake);
    put(transaction, member);
  }
}

void restore_records(Transaction& transaction, const Contents& contents, const ClusterView& view) {
  for (ShardId shard = 0; shard < view.shards && transaction.then.size() < operations_per_step; ++shard) {
    const ShardRecord& record = view.records[shard];
    const auto held = contents.records.find(shard);
    const bool stored = held != contents.records.end();
    if (record.version == 0 || (stored && !record.newer_than(held->second.value))) continue;
    transaction.conditions.emplace_back(
        HasRevision{keys::shard(shard), stored ? held->second.raw.revision : 0});
    transaction.then.emplace_back(Put{keys::shard(shard), encode(record)});
  }
}

// Implies exactly these records for the shards that were never swapped. The others have keys of their own.
Placement placement_implying(const std::vector<ShardRecord>& records) {
  Placement placement;
  for (const ShardRecord& record : records) {
    std::vector<NodeId>& holders = placement.emplace_back(record.in_sync);
    std::iter_swap(holders.begin(), std::ranges::find(holders, record.leader));
  }
  return placement;
}

}  // namespace

Result<void> may_join(const Contents& contents, const JoinRequest& request) {
  if (Result<void> readable = contents.readable(); !readable) return readable;
  if (contents.founding && request.cluster != 0 && contents.founding->value.id != request.cluster) {
    return fail(
        ErrorCode::precondition_failed,
        "the data directory belongs to cluster {:016x}, but etcd holds cluster {:016x}; check --data, "
        "--etcd and --cluster",
        request.cluster, contents.founding->value.id);
  }
  if (contents.removed.contains(request.self.id)) {
    return fail(
        ErrorCode::precondition_failed,
        "node {:016x} was removed from the cluster or replaced; start it with an empty data directory, and "
        "keep this one until `bloomery cluster status` says that the cluster is healthy",
        request.self.id);
  }
  const Member* namesake = contents.member_named(request.self.name);
  const auto own = contents.members.find(request.self.id);
  if (namesake != nullptr && own != contents.members.end() && namesake->id != request.self.id) {
    return fail(
        ErrorCode::precondition_failed,
        "the data directory is that of node {:?}, and {:?} is another member; check --data and --name",
        own->second.value.name, request.self.name);
  }
  // What a newcomer wrote into an emptied etcd does not bind the cluster that was there before.
  const bool binding = contents.settings && (contents.founding || request.cluster == 0);
  const Settings recorded = settings_in(contents);
  if (binding && request.settings_over(recorded) != recorded) {
    return fail(ErrorCode::precondition_failed,
                "the cluster was made with --replicas {} and --shards {}; give those values, or none",
                recorded.replicas, recorded.shards);
  }
  return {};
}

Result<void> may_replace(const Contents& contents, const ClusterView& view, const JoinRequest& request) {
  const Member* old = predecessor(contents, request);
  if (old == nullptr) return {};
  if (const auto shard = shard_resting_on(old->id, view, contents.members)) {
    return fail(
        ErrorCode::precondition_failed,
        "the data directory is not the one that node {:?} had, which holds the last in-sync replica of "
        "shard {}; check --data, and that its volume is mounted",
        old->name, *shard);
  }
  if (const auto shard = shard_resting_on(old->id, view, contents.present)) {
    return fail(
        ErrorCode::unavailable,
        "the data directory is not the one that node {:?} had, and no other in-sync replica of shard {} "
        "is running to fill it; check --data, and that its volume is mounted, or start the other nodes",
        old->name, *shard);
  }
  return {};
}

std::optional<Transaction> plan_join(const Contents& contents, const JoinRequest& request) {
  Member self = request.self;
  const auto own = contents.members.find(self.id);
  self.draining = own != contents.members.end() && own->second.value.draining;
  const Member* namesake = contents.member_named(self.name);
  if (contents.settings && namesake != nullptr && *namesake == self) return std::nullopt;

  Transaction transaction = guarded(contents, request.settings_over(settings_in(contents)));
  if (namesake != nullptr && namesake->id != self.id) {
    transaction.conditions.emplace_back(HasRevision{keys::present(namesake->id), 0});
    bury(transaction, *namesake);
  }
  put(transaction, self);
  return transaction;
}

std::optional<Transaction> plan_founding(const Contents& contents, ClusterId id) {
  const Settings settings = settings_in(contents);
  if (contents.founding || members_not_draining(contents) < settings.replicas) return std::nullopt;
  Founding founding{.id = id};
  for (const auto& [node, stored] : contents.members) founding.founders.push_back(node);

  Transaction transaction = guarded(contents, settings);
  // A node of an earlier cluster may have announced itself meanwhile.
  transaction.conditions.emplace_back(NothingPutSince{keys::present_folder, contents.revision});
  put(transaction, founding, place(contents.members_by_name(), settings.shards, settings.replicas));
  return transaction;
}

Result<Step> plan_draining(const Contents& contents, const std::string& name, bool draining) {
  const Member* found = contents.member_named(name);
  if (found == nullptr) return no_such_member(name);
  const Settings settings = settings_in(contents);
  if (const std::size_t active = members_not_draining(contents);
      draining && !found->draining && active <= settings.replicas) {
    return fail(
        ErrorCode::precondition_failed,
        "draining {:?} would leave {} of the {} nodes that each shard's replicas need; add a node first",
        name, active - 1, settings.replicas);
  }
  Member member = *found;
  member.draining = draining;
  Step step{guarded(contents, settings)};
  put(step.transaction, member);
  return step;
}

Result<Step> plan_removal(const Contents& contents, const ClusterView& view, const std::string& name) {
  const Member* member = contents.member_named(name);
  if (member == nullptr) return no_such_member(name);
  Step step{guarded(contents, settings_in(contents))};
  if (state_of(view, *member) != MemberState::drained) {
    if (contents.present.contains(member->id)) {
      return fail(
          ErrorCode::precondition_failed,
          "node {:?} is running and not drained; {} first. A node that has just died counts as running "
          "for 3 s",
          name, member->draining ? "let its drain finish" : "drain it");
    }
    if (const auto shard = shard_resting_on(member->id, view, contents.members)) {
      return fail(ErrorCode::precondition_failed,
                  "node {:?} holds the last in-sync replica of shard {}; start it again with its data "
                  "directory, and drain it",
                  name, *shard);
    }
    step.transaction.conditions.emplace_back(HasRevision{keys::present(member->id), 0});
  }
  bury(step.transaction, *member);
  return step;
}

Result<Step> plan_restore(const Contents& contents, const ClusterView& view, std::uint64_t restored_at_ms) {
  if (const Result<void> checked = check_restorable(contents, view); !checked) return fail(checked.error());
  Step step{guarded(contents, {view.replicas, view.shards})};
  restore_members(step.transaction, contents, view);
  restore_records(step.transaction, contents, view);
  step.last = step.transaction.then.size() < operations_per_step;
  if (!step.last) return step;

  Founding founding = contents.founding ? contents.founding->value : Founding{view.id, view.founders};
  founding.restored_at_ms = std::max(restored_at_ms, founding.restored_at_ms + 1);
  const bool placed = contents.founding && contents.first_placement &&
                      contents.first_placement->value.holders.size() == view.shards;
  put(step.transaction, founding,
      placed ? contents.first_placement->value.holders : placement_implying(view.records));
  return step;
}

}  // namespace bloomery::etcd
