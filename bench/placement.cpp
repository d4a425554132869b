// placement NODES SHARDS PARTITIONS: how evenly a cluster in three zones holds that many equal partitions.

#include "common/cluster/placement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "common/base/limits.hpp"

namespace bloomery {
namespace {

constexpr std::uint32_t replicas = 3;

Placement place_on(std::uint32_t nodes, std::uint32_t shards) {
  std::vector<Member> members;
  for (std::uint32_t node = 1; node <= nodes; ++node) {
    members.push_back({.id = node, .name = fmt::format("n{:04}", node), .zone = std::to_string(node % 3)});
  }
  return place(members, shards, replicas);
}

double most_of(const std::map<NodeId, double>& shares) {
  return std::ranges::max_element(shares, {}, [](const auto& share) { return share.second; })->second;
}

void report(std::uint32_t nodes, std::uint32_t shards, std::uint32_t partitions) {
  const Placement placement = place_on(nodes, shards);
  const Placement grown = place_on(nodes + 3, shards);
  std::map<NodeId, double> held;
  std::map<NodeId, double> led;
  double moved = 0;
  for (ShardId shard = 0; shard < shards; ++shard) {
    const std::uint32_t own = partitions / shards + (shard < partitions % shards ? 1 : 0);
    const double share = static_cast<double>(own) / partitions;
    led[placement[shard].front()] += share;
    for (const NodeId node : placement[shard]) held[node] += share / replicas;
    for (const NodeId node : grown[shard]) {
      if (std::ranges::count(placement[shard], node) == 0) moved += share / replicas;
    }
  }
  fmt::print("the fullest node holds {:.2f} times the mean, and the busiest leads {:.2f} times\n",
             most_of(held) * nodes, most_of(led) * nodes);
  fmt::print("three more nodes move {:.2f} times their share\n", moved * (nodes + 3) / 3);
}

}  // namespace
}  // namespace bloomery

int main(int argc, char** argv) {
  const auto number = [&](int place) { return argc == 4 ? std::atoi(argv[place]) : 0; };
  const auto within = [&](int place, int least, std::int64_t most) {
    return number(place) >= least && number(place) <= most;
  };
  if (!within(1, 3, 1000) || !within(2, 1, bloomery::limits::shards) || !within(3, 1, 1'000'000'000)) {
    fmt::print(stderr, "usage: placement NODES SHARDS PARTITIONS\n");
    return 2;
  }
  bloomery::report(static_cast<std::uint32_t>(number(1)), static_cast<std::uint32_t>(number(2)),
                   static_cast<std::uint32_t>(number(3)));
}
