#include "common/cluster/etcd/plans.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "common/base/quote.hpp"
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

void enrol(Transaction& transaction, const Member& member) {
  put(transaction, member);
  transaction.then.emplace_back(Put{keys::version(member.id), encode(MemberVersion{member.version})});
}

void bury(Transaction& transaction, const Member& member, bool by_operator = false) {
  transaction.then.emplace_back(Delete{keys::member(member.id)});
  transaction.then.emplace_back(Delete{keys::version(member.id)});
  transaction.then.emplace_back(Delete{keys::absent(member.id)});
  transaction.then.emplace_back(Put{keys::removed(member.id), encode(Tombstone{member.name, by_operator})});
}

bool is_enrolled(const Contents& contents, const Member& member) {
  return contents.has_on_record(member) && contents.recorded_version(member.id) == member.version;
}

History history_in(const Contents& contents) {
  return contents.history ? contents.history->value : History{};
}

void put(Transaction& transaction, const Contents& contents, const History& history) {
  transaction.conditions.emplace_back(
      HasRevision{keys::history, contents.history ? contents.history->raw.revision : 0});
  transaction.then.emplace_back(Put{keys::history, encode(history)});
}

// The highest that every member speaks, whether it is up or down.
ProtocolVersion common_version(const Contents& contents) {
  std::set<ProtocolVersion> spoken;
  for (const Member& member : contents.members_by_name()) {
    spoken.insert({member.version, contents.recorded_version(member.id)});
  }
  return spoken.empty() ? oldest_version : *spoken.begin();
}

void put(Transaction& transaction, const Founding& founding, const Placement& placement) {
  transaction.then.emplace_back(Put{keys::first_placement, encode(FirstPlacement{placement})});
  transaction.then.emplace_back(Put{keys::founding, encode(founding)});
}

void declare_absent(Transaction& transaction, const Member& member) {
  transaction.then.emplace_back(Put{keys::absent(member.id), encode(Absence{member.name})});
}

std::size_t count_active(const std::vector<Member>& members) {
  return static_cast<std::size_t>(std::ranges::count_if(
      members, [](const Member& member) { return !member.draining && !member.absent; }));
}

tl::unexpected<Error> no_such_member(const std::string& name) {
  return fail(ErrorCode::not_found, "no node is named {}; `bloomery cluster status` lists them", quote(name));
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
      return fail(ErrorCode::invalid_request, "two nodes have the name or the id of {}", quote(member.name));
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
    if (contents.removed.contains(member.id) || is_enrolled(contents, member)) continue;
    if (namesake != nullptr && view.member(namesake->id) == nullptr) bury(transaction, *namesake);
    enrol(transaction, member);
    if (member.absent) declare_absent(transaction, member);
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

std::optional<Transaction> plan_join(const Contents& contents, const JoinRequest& request) {
  Member self = request.self;
  const auto own = contents.members.find(self.id);
  self.draining = own != contents.members.end() && own->second.value.draining;
  const Member* namesake = contents.member_named(self.name);
  if (contents.settings && is_enrolled(contents, self)) return std::nullopt;

  Transaction transaction = guarded(contents, request.settings_over(settings_in(contents)));
  if (namesake != nullptr && namesake->id != self.id) {
    transaction.conditions.emplace_back(HasRevision{keys::present(namesake->id), 0});
    bury(transaction, *namesake);
  }
  if (contents.removed.contains(self.id)) transaction.then.emplace_back(Delete{keys::removed(self.id)});
  enrol(transaction, self);
  return transaction;
}

std::optional<Transaction> plan_founding(const Contents& contents, ClusterId id) {
  const Settings settings = settings_in(contents);
  if (contents.founding || count_active(contents.members_by_name()) < settings.replicas) return std::nullopt;
  Founding founding{.id = id};
  for (const auto& [node, stored] : contents.members) founding.founders.push_back(node);

  Transaction transaction = guarded(contents, settings);
  // A node of an earlier cluster may have announced itself meanwhile.
  transaction.conditions.emplace_back(NothingPutSince{keys::present_folder, contents.revision});
  put(transaction, founding, place(contents.members_by_name(), settings.shards, settings.replicas));
  History history = history_in(contents);
  history.version = common_version(contents);
  put(transaction, contents, history);
  return transaction;
}

std::optional<Transaction> plan_history(const Contents& contents, History known) {
  const History recorded = history_in(contents);
  known.merge(recorded);
  if (contents.founding) known.merge({.version = common_version(contents)});
  if (known == recorded) return std::nullopt;
  // It changes no member, and so leaves the settings alone.
  Transaction transaction{.conditions = guarded(contents, {}).conditions};
  put(transaction, contents, known);
  return transaction;
}

Transaction plan_absence(const Contents& contents, const Member& member, bool absent) {
  Transaction transaction = guarded(contents, settings_in(contents));
  if (absent) {
    transaction.conditions.emplace_back(HasRevision{keys::present(member.id), 0});
    declare_absent(transaction, member);
  } else {
    transaction.then.emplace_back(Delete{keys::absent(member.id)});
  }
  return transaction;
}

Result<Step> plan_draining(const Contents& contents, const ClusterView& view, const std::string& name,
                           bool draining) {
  const Member* found = contents.member_named(name);
  if (found == nullptr) return no_such_member(name);
  const Settings settings = settings_in(contents);
  if (const std::size_t active = count_active(view.members);
      draining && !found->draining && !contents.absent.contains(found->id) && active <= settings.replicas) {
    return fail(
        ErrorCode::precondition_failed,
        "draining {} would leave {} of the {} nodes that each shard's replicas need; add a node first",
        quote(name), active - 1, settings.replicas);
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
  if (!drained(view, *member)) {
    if (contents.present.contains(member->id)) {
      return fail(ErrorCode::precondition_failed,
                  "node {} is running and not drained; {} first. A node that has just died counts as running "
                  "for 3 s",
                  quote(name), member->draining ? "let its drain finish" : "drain it");
    }
    if (const Result<void> allowed = may_remove(contents, view, *member); !allowed)
      return fail(allowed.error());
    step.transaction.conditions.emplace_back(HasRevision{keys::present(member->id), 0});
  }
  bury(step.transaction, *member, true);
  return step;
}

Result<Step> plan_restore(const Contents& contents, const ClusterView& view, const History& history,
                          std::uint64_t restored_at_ms) {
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
  put(step.transaction, contents, history);
  // Under the id of no member, so that the nodes delete the key once their own marks have passed it.
  if (const std::optional<Transaction> marking = contents.marks.plan(0, view.marks, view)) {
    std::ranges::copy(marking->then, std::back_inserter(step.transaction.then));
  }
  return step;
}

}  // namespace bloomery::etcd
