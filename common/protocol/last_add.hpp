#pragma once

#include <optional>

#include "common/protocol/ids.hpp"

namespace bloomery {

// When keys last came to a partition, by the entry that brought them. It is stored format.
struct LastAdd {
  ShardTime time{};  // which alone decides whether it is idle (R27)
  UnixTime at;       // what users are told; 0 if none has come since version 2

  [[nodiscard]] std::optional<UnixTime> shown() const {
    return at != UnixTime{} ? std::optional{at} : std::nullopt;
  }
};

// An entry of version 1 leaves no trace, since replicas of the first release would differ (R21).
void note_add(auto& partition, const auto& shard) {
  if (shard.version() >= 2) partition.last_add = {shard.time(), shard.wall_time()};
}

}  // namespace bloomery
