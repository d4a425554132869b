#include "common/cluster/etcd/view_builder.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "common/cluster/placement.hpp"

namespace bloomery::etcd {
namespace {

bool has_traces_of_a_cluster(const Contents& contents) {
  return !contents.records.empty() || std::ranges::any_of(contents.present, [](const auto& entry) {
    return entry.second.value.cluster != 0;
  });
}

bool lacks_what_a_node_saw(const Contents& contents, ClusterId cluster) {
  return std::ranges::any_of(contents.present, [&](const auto& entry) {
    const Announcement& node = entry.second.value;
    if (!node.ahead || node.cluster != cluster) return false;
    const auto held = contents.records.find(node.ahead->shard);
    return held == contents.records.end() || held->second.value.version < node.ahead->version;
  });
}

// 0 if the nodes name none, or several.
ClusterId announced_cluster(const Contents& contents) {
  std::set<ClusterId> clusters;
  for (const auto& [node, stored] : contents.present) clusters.insert(stored.value.cluster);
  clusters.erase(0);
  return clusters.size() == 1 ? *clusters.begin() : 0;
}

// A node of the first release registers without heeding the cluster's version, so the others must shun it.
void set_aside_outdated(ClusterView& view, const Contents& contents, ProtocolVersion version) {
  for (Member& member : contents.members_by_name()) {
    // etcd may have forgotten the version of a member that is down, but one that is in sync was admitted.
    const auto lists = [&](const ShardRecord& record) { return record.includes(member.id); };
    if (member.version < version && !contents.present.contains(member.id) &&
        std::ranges::any_of(view.records, lists)) {
      member.version = version;
    }
    (member.version < version ? view.outdated : view.members).push_back(std::move(member));
  }
}

}  // namespace

void ViewBuilder::expect(ClusterId cluster, const History& history) {
  expected_ = cluster;
  if (cluster == 0) return;
  if (std::exchange(history_of_, cluster) != cluster) history_ = {};
  history_.merge(history);
}

void ViewBuilder::gather_history(const Contents& contents) {
  const ClusterId held = contents.founding ? contents.founding->value.id : 0;
  ClusterId cluster = expected_;
  for (const ClusterId other : {good_.id, held, announced_cluster(contents)}) {
    if (cluster == 0) cluster = other;
  }
  if (const ClusterId before = std::exchange(history_of_, cluster); before != 0 && before != cluster) {
    history_ = {};
  }
  if (contents.history && (held == 0 || held == cluster)) history_.merge(contents.history->value);
  for (const auto& [node, stored] : contents.present) {
    if (cluster != 0 && stored.value.cluster == cluster) history_.merge(stored.value.history);
  }
}

ClusterView ViewBuilder::update(const Contents& contents) {
  gather_history(contents);
  loss_ = find_loss(contents);
  if (!loss_) accept(contents);

  ClusterView view = good_;
  view.version = history_.version;
  view.store_lost = loss_.has_value();
  for (const auto& [node, stored] : contents.present) {
    view.present.push_back(stored.value.member);
    view.cluster_of[node] = stored.value.cluster;
    if (view.member(node) == nullptr) continue;
    view.alive.insert(node);
    if (stored.value.slow) view.slow.insert(node);
  }
  std::ranges::stable_sort(view.present, {}, &Member::name);
  return view;
}

std::optional<std::string> ViewBuilder::find_loss(const Contents& contents) {
  if (const Result<void> readable = contents.readable(); !readable) return readable.error().message;
  const ClusterId expected = good_.founded() ? good_.id : expected_;
  if (!contents.founding && expected == 0 && !has_traces_of_a_cluster(contents)) return std::nullopt;
  if (!contents.founding || !contents.settings || !contents.first_placement ||
      contents.first_placement->value.holders.size() != contents.settings->value.shards) {
    return "etcd has lost the cluster's data; run `bloomery cluster recover`";
  }

  const Founding& founding = contents.founding->value;
  if (expected != 0 && founding.id != expected) {
    return fmt::format("etcd holds cluster {:016x} in place of {:016x}", founding.id, expected);
  }
  const bool restored = founding.restored_at_ms > restored_at_ms_;
  rolled_back_ = !restored && (rolled_back_ || founding.restored_at_ms < restored_at_ms_ ||
                               goes_back(contents, *contents.settings));
  if (rolled_back_ || lacks_what_a_node_saw(contents, founding.id)) {
    return "etcd's data was rolled back; run `bloomery cluster recover`";
  }
  return std::nullopt;
}

bool ViewBuilder::goes_back(const Contents& contents, const Stored<Settings>& settings) const {
  if (!good_.founded()) return false;
  if (contents.revision < revision_ || settings.raw.revision < settings_revision_) return true;
  for (ShardId shard = 0; shard < good_.shards; ++shard) {
    const ShardRecord& known = good_.records[shard];
    const auto held = contents.records.find(shard);
    if (held == contents.records.end() ? known.version > 0 : known.newer_than(held->second.value))
      return true;
  }
  return false;
}

void ViewBuilder::accept(const Contents& contents) {
  ClusterView view;
  if (contents.settings) {
    view.shards = contents.settings->value.shards;
    view.replicas = contents.settings->value.replicas;
    settings_revision_ = contents.settings->raw.revision;
  }
  if (contents.founding && contents.first_placement) {
    view.id = contents.founding->value.id;
    view.founders = contents.founding->value.founders;
    restored_at_ms_ = contents.founding->value.restored_at_ms;
    view.marks = contents.marks.highest(view.id);
    view.records = founding_records(contents.first_placement->value.holders);
    for (const auto& [shard, stored] : contents.records) {
      if (shard < view.shards) view.records[shard] = stored.value;
    }
  }
  set_aside_outdated(view, contents, history_.version);
  if (view.founded()) {
    const bool same_task = view.members == good_.members && view.shards == good_.target.size() &&
                           view.replicas == good_.replicas;
    view.target = same_task ? std::move(good_.target) : place(view.members, view.shards, view.replicas);
  }
  revision_ = contents.revision;
  good_ = std::move(view);
}

}  // namespace bloomery::etcd
