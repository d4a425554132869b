#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/protocol/ops/measure.hpp"
#include "node/shard/partitions/partition_table.hpp"

// Answers request::Measure, alike for partitions in memory and for their stored headers.
namespace bloomery::node {

// It is stored format: add at the end.
struct PartitionTotals {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double error_rate = 0;

  [[nodiscard]] static PartitionTotals of(const filter::PartitionState& state, bool with_rate);
  [[nodiscard]] static PartitionTotals of(std::span<const filter::LayerState> layers, bool with_rate);

  // Where keys can leave, the layers do not tell the totals, so a header has them too.
  [[nodiscard]] static std::optional<PartitionTotals> for_header(const Partition& partition);
};

struct PartitionFigures {
  std::uint32_t index = 0;
  std::uint32_t generation = 0;
  filter::Goal goal;
  LogIndex position = 0;
  std::vector<filter::LayerState> layers;  // none if it has no bits
  PartitionTotals totals;
  CheckCounts checked;
  LastAdd last_add;
  std::optional<filter::Transition> transition;
};

// Given all the filter's partitions in the shard. It has no `partitions` if one that is asked for is missing.
[[nodiscard]] response::Measurement measure(std::span<const PartitionFigures> partitions,
                                            const request::Measure& request, ShardTime now);

// The table must know the filter.
[[nodiscard]] response::Measurement measure(const PartitionTable& table, const request::Measure& request,
                                            ShardTime now);

}  // namespace bloomery::node
