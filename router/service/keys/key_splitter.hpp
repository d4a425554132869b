#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "common/protocol/partition_map.hpp"
#include "common/protocol/shard_call.hpp"
#include "router/service/keys/request_keys.hpp"

namespace bloomery {

// The keys of a request that fall in one shard.
struct ShardShare {
  ShardId shard = 0;
  std::uint32_t first_slice = 0;
  std::uint32_t slices = 0;
  std::uint32_t first_key = 0;
  std::uint32_t keys = 0;
};

// Lengthens the last slice, if that is of the same partition.
inline void append_slice(std::vector<PartitionSlice>& slices, PartitionSlice more) {
  if (slices.empty() || slices.back().partition != more.partition) return slices.push_back(more);
  slices.back().keys += more.keys;
}

struct SplitKeys {
  [[nodiscard]] std::size_t keys() const { return hashes.size() / width; }
  [[nodiscard]] std::span<const PartitionSlice> slices_of(const ShardShare& share) const {
    return std::span{slices}.subspan(share.first_slice, share.slices);
  }
  [[nodiscard]] Hashes hashes_of(const ShardShare& share) const {
    return std::span{hashes}.subspan(std::size_t{share.first_key} * width, std::size_t{share.keys} * width);
  }
  [[nodiscard]] KeyBatch batch_of(const ShardShare& share, FilterRef filter) const;

  std::vector<ShardShare> shares;  // by shard
  std::vector<PartitionSlice> slices;
  std::vector<filter::KeyHash> hashes;
  std::uint8_t width = 1;  // hashes for each key

  // For each key, share after share, its position in the request. Empty if there is one
  // partition or one key: the only share is then in the request's order.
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
                                const RequestKeys& keys);

 private:
  [[nodiscard]] SplitKeys group(const Descriptor& descriptor, const PartitionMap& map,
                                const RequestKeys& keys);

  // Each fills the slices, hashes and positions, from `partition_of_key_` and `hashes_`.
  template <std::size_t Stripes>
  void order_by_counting(const PartitionMap& map, SplitKeys& split);
  void order_by_sorting(const PartitionMap& map, SplitKeys& split);

  // Kept between requests only to save allocations.
  std::vector<std::uint32_t> partition_of_key_;
  std::vector<filter::KeyHash> hashes_;
  std::vector<std::uint32_t> cursors_;
  std::vector<std::uint64_t> ranks_;
};

}  // namespace bloomery
