#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "node/storage/checkpoint/shard_loader.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

// What a node finds on disk for one shard when it starts.
struct RecoveredShard {
  std::optional<LogMeta> meta;  // empty if none was ever written, or it cannot be read

  // Empty if the shard is incomplete or damaged. Otherwise the log is applied through meta->commit, or
  // through the checkpoint if that is later; a shard that was never written is there, with nothing in it.
  std::optional<LoadedShard> loaded;
  std::string damage;  // exactly what is wrong, if anything

  LogPosition checkpoint;                 // where the last finished round began
  std::uint64_t replayed_bytes = 0;       // the weight of the entries applied after it
  std::vector<LogPosition> epoch_starts;  // the first entry of each epoch in (meta->base, meta->last]
  std::vector<EntryPtr> unapplied;        // the rest of the log

  // How far its data goes, usable or not.
  [[nodiscard]] LogIndex reach() const { return std::max(checkpoint.index, meta ? meta->last : 0); }
};

}  // namespace bloomery::node
