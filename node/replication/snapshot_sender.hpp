#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/group.hpp"

namespace bloomery::node {

// Streams a shard's stored checkpoint to one follower, with one chunk in memory at a time.
class SnapshotSender {
 public:
  SnapshotSender(const Group& group, NodeId follower, std::uint64_t session, EpochHistory history);
  ~SnapshotSender();
  SnapshotSender(const SnapshotSender&) = delete;
  SnapshotSender& operator=(const SnapshotSender&) = delete;

  [[nodiscard]] std::uint64_t snapshot() const { return chunk_.snapshot; }

  void on_read(outcome::SnapshotRead read);
  void on_stored(std::uint32_t number);
  void on_tick();

 private:
  void read();
  void send();

  const Group& group_;
  ReplicaContext& context_ = group_.context;
  NodeId follower_;
  message::Chunk chunk_;
  std::optional<Instant> sent_at_;  // empty while the chunk is being read
};

}  // namespace bloomery::node
