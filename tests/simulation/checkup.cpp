#include "tests/simulation/checkup.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "common/cluster/health.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::sim {
namespace {

using Ailment = std::optional<std::string>;
using node::HostedShard;
using node::ShardState;

std::uint64_t needed_bytes(const ShardState& state) {
  std::uint64_t bytes = state.catalog().bytes() + state.catalog_replies().bytes();
  for (const auto& [id, partition] : state.partitions().resident()) {
    bytes += partition.footprint();
  }
  return bytes;
}

Ailment examine_replica(const ClusterView& view, const HostedShard& hosted, const HostedShard& leader) {
  if (hosted.record() != view.records[hosted.id]) return "has an old record";
  if (!hosted.record().includes(hosted.context.self)) {
    return hosted.machine.loaded() || !hosted.replica.copy().damage().empty() ? Ailment{"was not discarded"}
                                                                              : std::nullopt;
  }
  if (hosted.replica.copy().completeness() != Completeness::whole || !leader.machine.loaded())
    return "is not whole";
  if (hosted.state().applied().index != leader.replica.log().last().index ||
      hosted.state().applied().index != leader.state().applied().index)
    return "lags";
  if (!hosted.state().catalog().unfinished().empty()) return "has an unfinished intent";
  require(hosted.state().digest() == leader.state().digest(), "the replicas of shard {} differ at entry {}",
          hosted.id, hosted.state().applied().index);
  return std::nullopt;
}

Ailment examine_node(const ClusterView& view, const NodeProcess& node,
                     const std::vector<const HostedShard*>& leaders) {
  std::uint64_t needed = 0;
  std::uint64_t held = 0;
  for (ShardId shard = 0; shard < view.shards; ++shard) {
    const HostedShard& hosted = node.host(shard)->shard(shard);
    if (const Ailment ailment = examine_replica(view, hosted, *leaders[shard])) {
      return fmt::format("shard {} on {} {}", shard, node.name(), *ailment);
    }
    if (hosted.machine.loaded()) needed += needed_bytes(hosted.state());
    held += hosted.machine.loaded() ? 1 : 0;
  }
  if (node.memory().total(node::MemoryBudget::Tally::demanded) > 0) return node.name() + " waits for memory";
  // Its shards are charged for the index in equal shares.
  if (held > 0) needed += node.memory().reply_index()->trim() / held * held;
  if (node.memory().used() == needed) return std::nullopt;
  return fmt::format("{} uses {} bytes, and its data needs {}", node.name(), node.memory().used(), needed);
}

Ailment match_partitions_to_catalog(const std::vector<const HostedShard*>& leaders,
                                    std::span<const NodeProcess* const> nodes) {
  std::set<std::pair<ShardId, PartitionId>> listed;
  std::set<std::pair<ShardId, PartitionId>> held;
  std::set<std::pair<ShardId, PartitionId>> superseded;  // parents, and the halves of abandoned splits
  std::set<std::pair<ShardId, PartitionId>> retired;
  Ailment unfinished;
  const auto list = [&](const Descriptor& filter) {
    if (filter.is_splitting()) unfinished = fmt::format("{} is still splitting", filter.name);
    const PartitionMap map{filter, static_cast<std::uint32_t>(leaders.size())};
    for (std::uint32_t index = 0; index < map.tree().numbers(); ++index)
      (map.tree().answers(index) ? listed : superseded).insert({map.shard_of(index), {filter.id, index}});
  };
  const auto hold = [&](ShardId shard, PartitionId id, const Handover& handover) {
    if (handover.lower_half != 0 || handover.sealed)
      unfinished = fmt::format("partition {} in shard {} is sealed or being divided", id.index, shard);
    (handover.retired ? retired : held).insert({shard, id});
  };
  for (const HostedShard* hosted : leaders) {
    const ShardState& state = hosted->state();
    for (const auto& row : state.catalog().resident().by_name()) list(row.entry().descriptor);
    for (const auto& [id, partition] : state.partitions().resident())
      hold(hosted->id, id, partition.handover());
    if (state.all_resident()) continue;

    const NodeProcess& node = **std::ranges::find(nodes, hosted->context.self, &NodeProcess::id);
    // A cold record that the simulator corrupted stays so until it is needed, and leaves nothing to compare.
    const auto records = node.metadata(hosted->id);
    if (!records) return std::nullopt;
    for (const auto& [key, value] : *records) {
      if (key.front() == node::checkpoint::catalog_entry_tag && !state.knows(key.substr(1))) {
        const auto catalog_entry = node::unseal<node::CatalogEntry>(key, value);
        if (!catalog_entry) return std::nullopt;
        list(catalog_entry->descriptor);
      } else if (key.front() == node::checkpoint::partition_tag) {
        const auto header = node::unseal<node::checkpoint::Header>(key, value);
        if (!header) return std::nullopt;
        if (!state.knows(header->id.filter)) hold(hosted->id, header->id, header->handover);
      }
    }
  }
  if (unfinished) return unfinished;
  if (!std::ranges::includes(superseded, retired)) return "a retired partition is left over";
  if (listed == held) return std::nullopt;
  return fmt::format("the catalog lists {} partitions, and the shards hold {}", listed.size(), held.size());
}

}  // namespace

Ailment find_ailment(const ClusterView& view, std::span<const NodeProcess* const> nodes) {
  if (!healthy(view)) return "it is not healthy";
  if (std::ranges::any_of(view.members, &Member::absent)) return "a member is absent";
  if (!view.slow.empty()) return "a member is slow";
  std::vector<const HostedShard*> leaders(view.shards);
  for (const NodeProcess* node : nodes) {
    if (!node->running() || node->stopping()) return node->name() + " is not running";
    for (ShardId shard = 0; shard < view.shards; ++shard) {
      if (node->host(shard) == nullptr) return node->name() + " has not started its shards";
      if (view.records[shard].leader != node->id()) continue;
      const HostedShard& hosted = node->host(shard)->shard(shard);
      const node::Leader* leader = hosted.replica.leader();
      if (leader == nullptr || !(node->host(shard)->is_idle(shard) || leader->serves())) {
        return fmt::format("shard {} is not served", shard);
      }
      leaders[shard] = &hosted;
    }
  }
  for (const NodeProcess* node : nodes) {
    if (Ailment ailment = examine_node(view, *node, leaders)) return ailment;
  }
  return match_partitions_to_catalog(leaders, nodes);
}

}  // namespace bloomery::sim
