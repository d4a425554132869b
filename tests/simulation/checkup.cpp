#include "tests/simulation/checkup.hpp"

#include <set>
#include <vector>

#include "common/cluster/health.hpp"
#include "node/storage/encoding.hpp"

namespace bloomery::sim {
namespace {

using Ailment = std::optional<std::string>;
using node::Core;
using node::ShardState;

std::uint64_t needed_bytes(const ShardState& state) {
  std::uint64_t bytes = state.catalog().bytes() + state.catalog_replies().bytes();
  for (const auto& [id, partition] : state.partitions().resident()) {
    bytes += partition.footprint();
  }
  return bytes;
}

Ailment examine_replica(const ClusterView& view, const Core& core, const Core& leader) {
  if (core.record != view.records[core.shard]) return "has an old record";
  if (!core.record.includes(core.context.self)) {
    return core.has_data() || !core.damage().empty() ? Ailment{"was not discarded"} : std::nullopt;
  }
  if (core.standing() != Standing::whole || !leader.has_data()) return "is not whole";
  if (core.applied() != leader.log.last().index || core.applied() != leader.applied()) return "lags";
  if (!core.state().catalog().unfinished().empty()) return "has an unfinished intent";
  require(core.state().digest() == leader.state().digest(), "the replicas of shard {} differ at entry {}",
          core.shard, core.applied());
  return std::nullopt;
}

Ailment examine_node(const ClusterView& view, const NodeProcess& node,
                     const std::vector<const Core*>& leaders) {
  std::uint64_t needed = 0;
  std::uint64_t held = 0;
  for (ShardId shard = 0; shard < view.shards; ++shard) {
    const Core& core = node.host(shard)->replica(shard).core();
    if (const Ailment ailment = examine_replica(view, core, *leaders[shard])) {
      return fmt::format("shard {} on {} {}", shard, node.name(), *ailment);
    }
    if (core.has_data()) needed += needed_bytes(core.state());
    held += core.has_data() ? 1 : 0;
  }
  // Its shards are charged for the index in equal shares.
  if (held > 0) needed += node.memory().reply_index()->trim() / held * held;
  if (node.memory().used() == needed) return std::nullopt;
  return fmt::format("{} uses {} bytes, and its data needs {}", node.name(), node.memory().used(), needed);
}

Ailment match_partitions_to_catalog(const std::vector<const Core*>& leaders,
                                    std::span<const NodeProcess* const> nodes) {
  std::set<std::pair<ShardId, PartitionId>> listed;
  std::set<std::pair<ShardId, PartitionId>> held;
  const auto list = [&](const Descriptor& filter) {
    for (std::uint32_t index = 0; index < filter.goal.partitions; ++index) {
      listed.insert({PartitionMap{filter, static_cast<std::uint32_t>(leaders.size())}.shard_of(index),
                     {filter.id, index}});
    }
  };
  for (const Core* core : leaders) {
    const ShardState& state = core->state();
    for (const auto& row : state.catalog().resident().by_name()) list(row.entry().descriptor);
    for (const auto& [id, partition] : state.partitions().resident()) held.insert({core->shard, id});
    if (state.all_resident()) continue;

    const NodeProcess& node = **std::ranges::find(nodes, core->context.self, &NodeProcess::id);
    // A cold record that the simulator corrupted stays so until it is needed, and leaves nothing to compare.
    const auto records = node.metadata(core->shard);
    if (!records) return std::nullopt;
    for (const auto& [key, value] : *records) {
      if (key.front() == node::checkpoint::catalog_entry_tag && !state.knows(key.substr(1))) {
        const auto listing = node::unseal<node::CatalogEntry>(key, value);
        if (!listing) return std::nullopt;
        list(listing->descriptor);
      } else if (key.front() == node::checkpoint::partition_tag) {
        const auto header = node::unseal<node::checkpoint::Header>(key, value);
        if (!header) return std::nullopt;
        if (!state.knows(header->id.filter)) held.insert({core->shard, header->id});
      }
    }
  }
  if (listed == held) return std::nullopt;
  return fmt::format("the catalog lists {} partitions, and the shards hold {}", listed.size(), held.size());
}

}  // namespace

Ailment find_ailment(const ClusterView& view, std::span<const NodeProcess* const> nodes) {
  if (!healthy(view)) return "it is not healthy";
  std::vector<const Core*> leaders(view.shards);
  for (const NodeProcess* node : nodes) {
    if (!node->running() || node->stopping()) return node->name() + " is not running";
    for (ShardId shard = 0; shard < view.shards; ++shard) {
      if (node->host(shard) == nullptr) return node->name() + " has not started its shards";
      if (view.records[shard].leader != node->id()) continue;
      const node::Replica& replica = node->host(shard)->replica(shard);
      if (replica.leader() == nullptr || !replica.leader()->serves(replica.core())) {
        return fmt::format("shard {} is not served", shard);
      }
      leaders[shard] = &replica.core();
    }
  }
  for (const NodeProcess* node : nodes) {
    if (Ailment ailment = examine_node(view, *node, leaders)) return ailment;
  }
  return match_partitions_to_catalog(leaders, nodes);
}

}  // namespace bloomery::sim
