#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "node/storage/database.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

struct ScrubbedSlice {
  std::uint64_t bytes = 0;
  std::optional<std::string> next;  // where to go on, past any damage; empty at the shard's end
  std::optional<StoredDamage> damage;
  bool postponed = false;  // a read failed, but that shows no damage, so `next` is where it began
};

// Reads about `max_bytes` of a shard's checkpoint from the disk itself, from the key `from` on, and checks
// them as a fetch would (R16). It stops at the first damage. Slices share no snapshot, so checkpoints may be
// written between them. A checkpoint that is still being installed looks damaged where it ends.
[[nodiscard]] ScrubbedSlice scrub_slice(Database& pages, ShardId shard, const std::string& from,
                                        std::size_t max_bytes);

}  // namespace bloomery::node
