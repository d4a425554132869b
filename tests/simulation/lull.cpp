#include "tests/simulation/lull.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>

namespace bloomery::sim {
namespace {

constexpr const char* lull_name = "lull";
constexpr std::array<std::string_view, 1> lull_keys{"first"};

Descriptor create_lull_filter(Simulation& cluster) {
  const auto created = std::make_shared<std::optional<Descriptor>>();
  cluster.router(0).ask([created](Router& router) {
    const Settings settings{.goal = {.capacity = 4, .error_rate = limits::min_error_rate, .partitions = 1}};
    router.catalog().create(
        lull_name, settings, test::writer(router), [created](const Result<Creation>& result) {
          if (!result) throw Violation{"a cluster at rest failed a create: " + result.error().message};
          *created = result->description.descriptor;
        });
  });
  static_cast<void>(cluster.world.run_until([&] { return created->has_value(); }, 60s));
  const std::optional<Descriptor>& filter = *created;
  if (!filter) throw Violation{"a request was never answered"};
  return *filter;
}

// A leader that hands over is replaced while its lease is fresh.
void hand_over_and_cut_off(Simulation& cluster, ShardId shard) {
  const NodeId leader = cluster.view().records[shard].leader;
  auto ambush =
      std::exchange(cluster.etcd.on_swapped, [&](const ShardRecord& before, const ShardRecord& after) {
        if (before.leader == leader && after.leader != leader) cluster.isolate(leader, 2s);
      });
  cluster.node(leader).stop();
  static_cast<void>(
      cluster.world.run_until([&] { return cluster.view().records[shard].leader != leader; }, 5s));
  cluster.etcd.on_swapped = std::move(ambush);
}

void strike_idle_leader(Simulation& cluster, ShardId shard) {
  Random& random = cluster.world.random;
  NodeProcess& leader = cluster.node(cluster.view().records[shard].leader);
  if (random.percent(60)) return hand_over_and_cut_off(cluster, shard);
  if (random.percent(50)) return cluster.isolate(leader.id(), 3s);
  leader.pause(random.between(300ms, 2s));
}

}  // namespace

void depose_an_idle_leader(Simulation& cluster) {
  World& world = cluster.world;
  cluster.heal();
  const Descriptor filter = create_lull_filter(cluster);
  const ShardId shard = PartitionMap{filter, cluster.view().shards}.shard_of(0);
  const NodeId deposed = cluster.view().records[shard].leader;
  const auto at_rest = [&] {
    return std::ranges::all_of(cluster.view().records[shard].in_sync, [&](NodeId id) {
      const node::Host& host = *cluster.node(id).host(shard);
      return host.is_idle(shard) && !host.shard(shard).state().needs_sweeps();
    });
  };
  if (world.run_until(at_rest, 20s, 100ms)) world.count("idle: leader deposed");
  world.run_for(world.random.between(0s, 4s));
  strike_idle_leader(cluster, shard);

  const auto answered = std::make_shared<bool>(false);
  const auto done = [&cluster, answered, filter, deposed](const KeyResult& result) {
    *answered = true;
    if (result.error) return;
    cluster.check_at(deposed, filter, std::string{lull_keys[0]}, [deposed](filter::Answer answer) {
      require(answer == filter::Answer::yes, "an acknowledged key is absent: {}, on node {}", lull_keys[0],
              deposed);
    });
  };
  cluster.router(0).ask(
      [done](Router& router) { test::write_keys<request::Add>(router, lull_name, lull_keys, {}, done); });
  require(world.run_until([&] { return *answered; }, 60s), "a request was never answered");
  cluster.mend();
  cluster.heal();
}

}  // namespace bloomery::sim
