#include "common/cluster/health.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "common/base/quote.hpp"
#include "common/cluster/absence.hpp"

namespace bloomery {
namespace {

bool settled(const ClusterView& view, const ShardRecord& record, const std::vector<NodeId>& target) {
  return record.epoch > 0 && target.size() == view.replicas && record.leader == target.front() &&
         std::ranges::is_permutation(record.in_sync, target) &&
         std::ranges::all_of(target, [&](NodeId node) { return view.alive.contains(node); });
}

bool needed(const ClusterView& view, NodeId node) {
  const auto lists = [&](const std::vector<NodeId>& nodes) { return std::ranges::count(nodes, node) > 0; };
  return std::ranges::any_of(view.records, lists, &ShardRecord::in_sync) ||
         std::ranges::any_of(view.target, lists);
}

// Longer than the pause between two lists and the time that one may take.
constexpr Duration store_contact_lifetime = 6s;

template <class Id>
Health::Age age_of(const std::map<Id, Instant>& contacts, Id id, Instant now) {
  const auto found = contacts.find(id);
  return found == contacts.end() ? Health::Age{} : now - found->second;
}

bool is_recent(const Health::Age& age) { return age && *age < contact_lifetime; }

std::string last_answer(const Health::Age& age) {
  return age ? fmt::format("last answered this router {} s ago", *age / 1s)
             : "has not answered this router yet";
}

void assess_store(Health& health, const ClusterView& view, const StoreStatus& store, Instant now) {
  const Health::Age age = store.heard_at ? now - *store.heard_at : Health::Age{};
  const bool reachable = store.trouble.empty() && age && *age < store_contact_lifetime;
  health.etcd = {reachable, age, store.alarms};
  if (!reachable) {
    health.problems.push_back(fmt::format("etcd {}, so the cluster's members and leaders {}{}{}",
                                          last_answer(age), age ? "may have changed" : "are not known",
                                          store.trouble.empty() ? "" : "; ", store.trouble));
  }
  for (const std::string& alarm : store.alarms) health.problems.push_back(describe_alarm(alarm));
  if (view.store_lost) {
    health.problems.emplace_back("etcd's data was lost or rolled back; run `bloomery cluster recover`");
  } else if (reachable && !view.founded()) {
    health.problems.push_back(
        fmt::format("too few nodes have joined to found the cluster: {}", view.members.size()));
  }
}

MemberState state_of(const ClusterView& view, const Health& health, const Health::Node& node) {
  const bool etcd_knows = !health.etcd || health.etcd->reachable;
  const bool announced = view.alive.contains(node.member.id);
  // Before the founding no node takes calls. Under an alarm, one that starts gets no lease.
  const bool answers = view.founded() ? is_recent(node.age) : etcd_knows && announced;
  const bool excused = answers && health.etcd && !health.etcd->alarms.empty();
  if (etcd_knows && !announced && !excused) return MemberState::down;
  if (!answers) return MemberState::unreachable;
  if (node.drained) return MemberState::drained;
  return node.member.draining ? MemberState::draining : MemberState::up;
}

// Empty if there is nothing to say.
std::string_view note_on(const ClusterView& view, const Health::Node& node) {
  const Member& member = node.member;
  if (member.absent) {
    if (view.alive.contains(member.id)) return "is back, and takes shards again once it has run for a while";
    return needed(view, member.id)
               ? "is absent: it was down for --replace-after, so its shards are due on other nodes"
               : "is absent, and other nodes hold its shards; start it again, or `bloomery cluster remove` "
                 "it";
  }
  if (node.state != MemberState::down || member.draining || !view.founded() || view.store_lost) return {};
  // In the order of Hindrance.
  constexpr std::array reasons{
      "keeps its shards, since none is copied elsewhere by itself until the cluster's version is 2",
      "keeps its shards, since they have no other replica",
      "keeps its shards while half of the nodes or more are down",
      "keeps its shards while no spare node runs that could take them"};
  const std::optional<Hindrance> hindrance = hindrance_to_replacing(view);
  return hindrance ? reasons.at(static_cast<std::size_t>(*hindrance))
                   : "keeps its shards until it has been down for the other nodes' --replace-after";
}

// Returns those that serve.
std::set<NodeId> assess_nodes(Health& health, const ClusterView& view, const Contacts& contacts,
                              Instant now) {
  std::set<NodeId> serving;
  for (const Member& member : view.members) {
    Health::Node node{
        .member = member, .drained = drained(view, member), .age = age_of(contacts.nodes, member.id, now)};
    node.state = state_of(view, health, node);
    node.slow = view.slow.contains(member.id);
    if (node.state != MemberState::down && node.state != MemberState::unreachable) {
      serving.insert(member.id);
    } else if (!node.drained && (!member.absent || needed(view, member.id))) {
      const bool runs = node.state == MemberState::unreachable && health.etcd && health.etcd->reachable;
      health.problems.push_back(fmt::format(
          "node {} is {}, and {}{}", quote(member.name), to_string(node.state), last_answer(node.age),
          runs ? "; etcd has it as running, so check --cluster-secret, TLS and the network" : ""));
    }
    if (node.slow && needed(view, member.id)) {
      health.problems.push_back(
          fmt::format("the disk of node {} is much slower than those of its peers, so its shards do without "
                      "it where they can; mend the disk, or drain the node",
                      quote(member.name)));
    }
    if (const std::string_view note = note_on(view, node); !note.empty())
      health.notes.push_back(fmt::format("node {} {}", quote(member.name), note));
    health.nodes.push_back(std::move(node));
  }
  for (const Member& member : view.outdated) health.nodes.push_back({member, MemberState::refused});
  return serving;
}

void assess_shards(Health& health, const ClusterView& view, const Contacts& contacts,
                   const std::set<NodeId>& serving, Instant now) {
  std::size_t unavailable = 0;
  std::string example;
  bool stuck = false;  // a shard whose replicas all run
  for (ShardId shard = 0; shard < view.records.size(); ++shard) {
    const auto copies = std::ranges::count_if(view.records[shard].in_sync,
                                              [&](NodeId node) { return serving.contains(node); });
    const Health::Age age = age_of(contacts.shards, shard, now);
    health.shards.push_back({is_recent(age), std::cmp_less(copies, view.replicas), age});
    if (is_recent(age)) continue;
    ++unavailable;
    stuck = stuck ||
            (contacts.failures.contains(shard) && std::cmp_equal(copies, view.records[shard].in_sync.size()));
    if (example.empty() && contacts.failures.contains(shard)) example = "; " + contacts.failures.at(shard);
  }
  if (unavailable == 0) return;
  if (stuck && !view.store_lost) {
    example += "; if this lasts, `bloomery cluster recover` tells whether a current replica is left";
  }
  health.problems.push_back(fmt::format("{} of {} shards have not answered this router in the last {} s{}",
                                        unavailable, view.records.size(), contact_lifetime / 1s, example));
}

}  // namespace

std::string_view to_string(MemberState state) {
  constexpr std::array names{"up", "down", "draining", "drained", "unreachable", "refused"};
  return names.at(static_cast<std::size_t>(state));
}

bool drained(const ClusterView& view, const Member& member) {
  return member.draining && !needed(view, member.id);
}

bool healthy(const ClusterView& view) {
  return view.founded() && !view.store_lost &&
         std::ranges::equal(view.records, view.target, [&](const auto& record, const auto& target) {
           return settled(view, record, target);
         });
}

Health assess(const ClusterView& view, const Contacts& contacts, const std::optional<StoreStatus>& store,
              Instant now) {
  Health health;
  if (store) assess_store(health, view, *store, now);
  const std::set<NodeId> serving = assess_nodes(health, view, contacts, now);
  assess_shards(health, view, contacts, serving, now);
  health.healthy = health.problems.empty() && healthy(view);
  return health;
}

}  // namespace bloomery
