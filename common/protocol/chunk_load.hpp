#pragma once

#include <cstdint>
#include <vector>

#include "common/filter/core/layers.hpp"

// What a home shard knows of a dump that is on its way into a filter (R28). It is stored format.
namespace bloomery {

// From `first` up to, but without, `end`.
struct DumpRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  bool operator==(const DumpRange&) const = default;
};

// A set of positions.
struct Coverage {
  std::vector<DumpRange> ranges;  // ascending, none empty, and no two adjoining

  void add(DumpRange range);
  [[nodiscard]] bool has(DumpRange range) const;
  [[nodiscard]] bool valid() const;
};

// Positions are bytes in a dump of RedisBloom's format, and the numbers of chunks in one of ours.
struct ChunkLoad {
  std::uint64_t source = 0;                // tells its header from others
  std::vector<filter::LayerState> layers;  // of RedisBloom's header; none in our format
  std::uint64_t total = 0;                 // positions; 0 until the last chunk of ours has come
  Coverage loaded;

  [[nodiscard]] bool is_whole() const { return total > 0 && loaded.has({0, total}); }
  [[nodiscard]] bool valid() const {
    return loaded.valid() && (layers.empty() || filter::valid_layers(layers));
  }
};

}  // namespace bloomery
