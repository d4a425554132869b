#pragma once

#include "node/shard/partitions/extent.hpp"
#include "node/state_machine/hosted_shard.hpp"

// Whether a leader can take a request now, and whether a filter fits in this node's memory with all else
// gone.
namespace bloomery::node {

struct Admission {
  std::optional<Response> refusal;
  CacheKeys to_fetch;  // before it can be served
};

// Also notes the use of what the request needs.
[[nodiscard]] Admission admit(HostedShard& shard, const Request& request);

// For each share, its partition if that would be admitted with no wait and is_whole_filter(), and else null.
// Also notes their use.
[[nodiscard]] std::vector<const Partition*> ready_partitions(HostedShard& shard, const FilterShares& keys);

// Why a write that takes space must be refused, if it must.
[[nodiscard]] std::optional<Response> lack_of_space(const HostedShard& shard, const Leader& leader);

// Sets aside the part of the node's memory for claims that these may take, until they are applied. Their
// partitions must be resident.
[[nodiscard]] Result<MemoryBudget::Charge> room_for_claims(const HostedShard& shard, const KeyBatch& keys);

// Of the filter of a resident partition, if that grew by `bytes`, and so did the others.
[[nodiscard]] Extent extent_of(const HostedShard& shard, PartitionId id, std::uint64_t bytes = 0);

// out_of_memory if a filter of this size could not be made here.
[[nodiscard]] std::optional<Error> too_large_to_make(const HostedShard& shard, const Extent& extent);

// How much each partition of such a filter can grow.
[[nodiscard]] std::uint64_t room_to_grow(const HostedShard& shard, const Extent& extent);

// Weighs partitions of one filter, while that does not change.
class SplitGauge {
 public:
  explicit SplitGauge(const HostedShard& shard) : shard_(shard) {}

  // Whether a partition is past --split-at, and can split.
  [[nodiscard]] bool is_oversized(PartitionId id);

 private:
  const HostedShard& shard_;
  std::optional<std::uint64_t> origin_bytes_;
};

}  // namespace bloomery::node
