#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/filter/geometry.hpp"
#include "common/filter/sizing.hpp"
#include "common/protocol/ids.hpp"

namespace bloomery {

enum class FilterType : std::uint8_t { bloom };

// A filter's entry in the catalog.
struct Descriptor {
  std::string name;
  FilterId id = 0;
  std::uint32_t generation = 0;  // of the name; a partition refuses requests made under another
  FilterType type = FilterType::bloom;
  filter::Goal goal;  // with `partitions` resolved
  std::uint64_t seed = 0;
  ShardId first_shard = 0;
  filter::LayerGeometry first_layer;

  [[nodiscard]] ShardId shard_of(std::uint32_t partition, std::uint32_t shards) const {
    return (first_shard + partition) % shards;
  }
};

// The shard whose catalog holds `name`.
[[nodiscard]] ShardId home_shard(std::string_view name, std::uint32_t shards);

}  // namespace bloomery
