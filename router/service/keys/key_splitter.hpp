#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/protocol/partition_map.hpp"
#include "common/protocol/shard_call.hpp"

namespace bloomery {

struct ShardBatch {
  ShardId shard = 0;
  KeyBatch keys;
};

struct SplitKeys {
  std::vector<ShardBatch> batches;

  // For each hash, batch after batch, the position of its key in the request. Empty if there is one
  // partition or one key: the only batch is then in the request's order.
  std::vector<std::uint32_t> positions;
};

// Where a key stands in its request. No `positions` means that the keys are in the request's order.
[[nodiscard]] inline std::uint32_t position_of(std::span<const std::uint32_t> positions, std::uint32_t key) {
  return positions.empty() ? key : positions[key];
}

// Hashes a request's keys and groups them by shard, then partition. Within a partition they keep their order.
// The cost follows the number of keys, however many partitions and shards there are.
class KeySplitter {
 public:
  [[nodiscard]] SplitKeys split(const Descriptor& descriptor, const PartitionMap& map,
                                std::span<const std::string_view> keys);

 private:
  [[nodiscard]] SplitKeys group(const Descriptor& descriptor, const PartitionMap& map,
                                std::span<const std::string_view> keys);

  // Each fills `positions` and `runs_`, from `partition_of_key_`.
  template <std::size_t Stripes>
  void order_by_counting(const PartitionMap& map, std::span<std::uint32_t> positions);
  void order_by_sorting(const PartitionMap& map, std::span<std::uint32_t> positions);

  // Kept between requests only to save allocations.
  std::vector<std::uint32_t> partition_of_key_;
  std::vector<filter::KeyHash> hashes_;
  std::vector<std::uint32_t> cursors_;
  std::vector<std::uint64_t> ranks_;
  std::vector<PartitionSlice> runs_;
};

}  // namespace bloomery
