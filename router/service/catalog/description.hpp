#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "common/protocol/ops/measure.hpp"
#include "common/protocol/partition_map.hpp"

namespace bloomery {

struct PartitionRow {
  std::uint32_t partition = 0;
  ShardId shard = 0;
  std::uint64_t bytes = 0;
  std::uint64_t count = 0;
};

struct Description {
  Descriptor descriptor;
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  double estimated_error_rate = 0;
  std::uint32_t layers = 1;    // of the partition that has most
  std::uint64_t capacity = 0;  // with that of the layers that growth has added

  // Rises with every change to its keys. Empty while the cluster's version is 1.
  std::optional<std::uint64_t> revision;

  std::vector<PartitionRow> partitions;  // in hash order; only from describe_partitions()
  std::optional<UnixTime> last_add_at;
  CheckCounts checked;
  std::uint64_t disk_bytes = 0;  // of one replica; an estimate

  // As in response::Measurement.
  std::uint64_t aged_count = 0;
  double fullness = 0;
  std::uint32_t earlier_generations = 0;
  double error_rate_bound = 0;

  // To which each shard's part is then added.
  [[nodiscard]] static Description unmeasured(Descriptor filter);
  void include(const response::Measurement& part);

  // Its keys as a share of the capacity that was asked for. Of a rolling filter, those of the last window.
  [[nodiscard]] double fill() const;

  // What holds from now on, though a rolling filter may have generations with a looser rate than its goal.
  [[nodiscard]] double stated_error_rate() const {
    return std::max(descriptor.goal.error_rate, error_rate_bound);
  }

  // Its last add, or else its making. If neither is known, the earliest of times.
  [[nodiscard]] UnixTime idle_since() const {
    return std::max(last_add_at, descriptor.created_at).value_or(UnixTime{});
  }
};

[[nodiscard]] inline std::uint64_t bytes_when_new(const Descriptor& filter) {
  return filter.goal.partitions * filter.first_layer.partition_bytes();
}

// The shards to ask for a filter's totals, and what to ask each. A partition that has split keeps its checks.
[[nodiscard]] std::vector<ShardId> shards_with_totals(const PartitionMap& map);
[[nodiscard]] request::Measure measure_of_totals(const Descriptor& filter, const PartitionMap& map,
                                                 ShardId shard);

}  // namespace bloomery
