#include "common/cluster/split_placement.hpp"

#include <algorithm>
#include <tuple>

namespace bloomery {
namespace {

// Keys spread evenly, so a partition's span tells its share of all that the filter will ever hold.
class Shares {
 public:
  explicit Shares(const ClusterView& view) : view_(view), of_shard_(view.shards) {}

  void add(ShardId shard, unsigned depth) {
    const std::uint64_t share = std::uint64_t{1} << (filter::Span::max_depth - depth);
    of_shard_[shard] += share;
    led_by_[view_.records[shard].leader] += share;
    for (const NodeId node : view_.records[shard].in_sync) held_by_[node] += share;
  }

  // Of equals, the first after `previous`: shards that follow each other run on different threads.
  [[nodiscard]] std::optional<ShardId> least_loaded(ShardId previous) {
    std::optional<ShardId> best;
    for (std::uint32_t step = 1; step <= view_.shards; ++step) {
      const ShardId shard = (previous + step) % view_.shards;
      if (serves(view_.records[shard]) && (!best || load(shard) < load(*best))) best = shard;
    }
    return best;
  }

 private:
  [[nodiscard]] bool serves(const ShardRecord& record) const {
    return view_.alive.contains(record.leader) && record.in_sync.size() >= view_.majority();
  }

  [[nodiscard]] std::tuple<std::uint64_t, std::uint64_t, std::uint64_t> load(ShardId shard) {
    const ShardRecord& record = view_.records[shard];
    std::uint64_t held = 0;
    for (const NodeId node : record.in_sync) held += held_by_[node];
    return {held * view_.replicas / record.in_sync.size(), led_by_[record.leader], of_shard_[shard]};
  }

  const ClusterView& view_;
  std::vector<std::uint64_t> of_shard_;
  std::map<NodeId, std::uint64_t> held_by_;
  std::map<NodeId, std::uint64_t> led_by_;
};

}  // namespace

std::optional<Split> place_split(const Descriptor& filter, std::uint32_t partition, const ClusterView& view) {
  const PartitionMap map{filter, view.shards};
  if (!map.tree().answers(partition) || view.records.size() != view.shards) return std::nullopt;
  const unsigned depth = map.tree().place_of(partition).span.depth + 1U;
  if (depth > filter::Span::max_depth) return std::nullopt;
  Shares shares{view};
  for (const std::uint32_t other : map.partitions()) {
    if (other != partition) shares.add(map.shard_of(other), map.tree().place_of(other).span.depth);
  }
  // What has just failed may have lacked memory, so its shards count as taken.
  if (!filter.splits.empty() && filter.splits.back().status == Split::Status::abandoned) {
    shares.add(map.shard_of(map.tree().numbers() - 2), depth);
    shares.add(map.shard_of(map.tree().numbers() - 1), depth);
  }
  const std::optional<ShardId> lower = shares.least_loaded(map.shard_of(map.tree().numbers() - 1));
  if (!lower) return std::nullopt;
  shares.add(*lower, depth);
  return Split{partition, *lower, shares.least_loaded(*lower).value_or(*lower), Split::Status::under_way};
}

}  // namespace bloomery
