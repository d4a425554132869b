#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/core.hpp"

namespace bloomery::node {

// Fills an empty replica from its leader's snapshot, one chunk at a time.
class SnapshotReceiver {
 public:
  SnapshotReceiver(Core& core, std::uint64_t snapshot);

  [[nodiscard]] std::uint64_t snapshot() const { return snapshot_; }

  void on_chunk(Core& core, const message::Chunk& chunk);
  void flush(Core& core);

  // True once the snapshot is installed.
  [[nodiscard]] bool on_written(Core& core, std::uint64_t serial);

 private:
  void refuse(Core& core, const Error& error);

  std::uint64_t snapshot_;
  std::optional<ShardLoader> loader_;  // empty once it has refused
  std::uint32_t stored_ = 0;
  std::optional<message::Chunk> chunk_;
  std::optional<std::uint64_t> writing_;
};

}  // namespace bloomery::node
