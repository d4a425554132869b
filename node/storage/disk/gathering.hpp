#pragma once

#include <bitset>
#include <cstddef>

#include "common/base/limits.hpp"
#include "common/base/time.hpp"

namespace bloomery::node {

// Decides how many entries the next sync waits for. Writers who wait for their replies would else settle into
// groups that take turns, and pay for a sync each. A lone writer to one shard never waits.
class Gathering {
 public:
  using Shards = std::bitset<limits::shards>;

  struct Entries {
    Shards shards;
    std::size_t count = 0;
  };

  struct Wait {
    std::size_t entries = 0;  // with those that wait already
    Duration longest{};
  };

  [[nodiscard]] Wait after_sync(const Entries& synced, Duration took, const Entries& waiting);

 private:
  // A burst is a run of syncs with no pause between, and with one entry in each of its shards.
  Shards burst_;
  Shards last_burst_;
  unsigned repeats_ = 0;  // of the last burst
};

}  // namespace bloomery::node
