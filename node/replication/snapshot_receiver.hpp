#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "node/replication/local_copy.hpp"

namespace bloomery::node {

// Fills an empty replica from its leader's snapshot, one chunk at a time.
class SnapshotReceiver {
 public:
  SnapshotReceiver(const Group& group, LocalCopy& copy, StateMachine& machine, std::uint64_t snapshot);

  [[nodiscard]] std::uint64_t snapshot() const { return snapshot_; }

  void on_chunk(const message::Chunk& chunk);
  void flush();

  // True once the snapshot is installed.
  [[nodiscard]] bool on_written(std::uint64_t serial);

 private:
  void refuse(const Error& error);

  const Group& group_;
  LocalCopy& copy_;
  StateMachine& machine_;
  std::uint64_t snapshot_;
  std::unique_ptr<SnapshotLoader> loader_;  // null once it has refused
  std::uint32_t stored_ = 0;
  std::optional<message::Chunk> chunk_;
  std::optional<std::uint64_t> writing_;
};

}  // namespace bloomery::node
