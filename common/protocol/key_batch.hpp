#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <vector>

#include "common/base/limits.hpp"
#include "common/filter/core/hash.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

struct PartitionSlice {
  std::uint32_t partition = 0;
  std::uint32_t keys = 0;
};

// The keys of one request that fall in one shard, grouped by ascending partition.
struct KeyBatch {
  FilterRef filter;
  std::vector<PartitionSlice> slices;
  std::vector<filter::KeyHash> hashes;
  std::uint8_t width = 1;  // hashes for each key

  [[nodiscard]] std::size_t size() const { return width == 1 ? hashes.size() : hashes.size() / width; }
  [[nodiscard]] std::span<const filter::KeyHash> hashes_of(std::size_t first_key, std::size_t keys) const {
    return std::span{hashes}.subspan(first_key * width, keys * width);
  }
  [[nodiscard]] std::uint64_t hash_bytes() const { return hashes.size() * sizeof(filter::KeyHash); }

  [[nodiscard]] bool valid() const {
    std::uint64_t total = 0;
    for (const PartitionSlice& slice : slices) total += slice.keys;
    return width >= 1 && total * width == hashes.size() && total <= limits::request_keys &&
           std::ranges::adjacent_find(slices, std::greater_equal{}, &PartitionSlice::partition) ==
               slices.end();
  }
};

}  // namespace bloomery
