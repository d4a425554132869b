#include "common/cluster/etcd/view_builder.hpp"

#include <algorithm>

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

}  // namespace

ClusterView ViewBuilder::update(const Contents& contents) {
  loss_ = find_loss(contents);
  if (!loss_) accept(contents);

  ClusterView view = good_;
  view.store_lost = loss_.has_value();
  for (const auto& [node, stored] : contents.present) {
    view.present.push_back(stored.value.member);
    view.cluster_of[node] = stored.value.cluster;
    if (view.member(node) != nullptr) view.alive.insert(node);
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
  ClusterView view{.members = contents.members_by_name()};
  if (contents.settings) {
    view.shards = contents.settings->value.shards;
    view.replicas = contents.settings->value.replicas;
    settings_revision_ = contents.settings->raw.revision;
  }
  if (contents.founding && contents.first_placement) {
    view.id = contents.founding->value.id;
    view.founders = contents.founding->value.founders;
    view.records = founding_records(contents.first_placement->value.holders);
    for (const auto& [shard, stored] : contents.records) {
      if (shard < view.shards) view.records[shard] = stored.value;
    }
    const bool same_task = view.members == good_.members && view.shards == good_.target.size() &&
                           view.replicas == good_.replicas;
    view.target = same_task ? std::move(good_.target) : place(view.members, view.shards, view.replicas);
    restored_at_ms_ = contents.founding->value.restored_at_ms;
  }
  revision_ = contents.revision;
  good_ = std::move(view);
}

}  // namespace bloomery::etcd
