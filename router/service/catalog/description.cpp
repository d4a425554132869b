#include "router/service/catalog/description.hpp"

#include <utility>

namespace bloomery {

Description Description::unmeasured(Descriptor filter) {
  Description empty{.capacity = filter.goal.capacity, .revision = 0, .last_add_at = filter.last_add_at};
  empty.descriptor = std::move(filter);
  return empty;
}

void Description::include(const response::Measurement& part) {
  checked += part.checked;
  if (part.partitions == 0) return;
  count += part.count;
  aged_count += part.aged_count;
  bytes += part.bytes;
  disk_bytes += part.disk_bytes;
  estimated_error_rate += part.error_rate_sum / descriptor.goal.partitions;
  fullness = std::max(fullness, part.fullness);
  earlier_generations = std::max(earlier_generations, part.earlier_generations);
  error_rate_bound = std::max(error_rate_bound, part.error_rate_bound);
  layers = std::max(layers, part.most_layers);
  capacity += part.grown_capacity;
  last_add_at = std::max(last_add_at, part.last_add_at);
  if (part.revision == 0) revision.reset();
  if (revision) *revision += part.revision;
}

double Description::fill() const {
  return static_cast<double>(count - std::min(count, aged_count)) /
         static_cast<double>(std::max<std::uint64_t>(descriptor.goal.capacity, 1));
}

std::vector<ShardId> shards_with_totals(const PartitionMap& map) {
  return map.tree().has_split() ? map.shards_ever() : map.shards();
}

request::Measure measure_of_totals(const Descriptor& filter, const PartitionMap& map, ShardId shard) {
  const auto numbers = map.partitions_in(shard);
  request::Measure request{
      .filter = {filter.id, filter.generation}, .stays_cold = true, .only_checks = numbers.empty()};
  if (map.tree().has_split()) request.partitions.assign(numbers.begin(), numbers.end());
  return request;
}

}  // namespace bloomery
