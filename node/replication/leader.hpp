#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>

#include "node/replication/follower_progress.hpp"
#include "node/replication/in_sync_set.hpp"

namespace bloomery::node {

// Numbers a shard's writes for one epoch, and says when they are committed and when reads are safe.
class Leader {
 public:
  Leader(Core& core, NodeId predecessor, Payload first_entry = {});

  LogIndex propose(Core& core, Payload payload, Reservation memory) const;

  // Whether its state has every acknowledged write, at this moment. Ask again after reading (R10).
  [[nodiscard]] bool serves(const Core& core) const;

  // Entries that the slowest required follower has yet to acknowledge.
  [[nodiscard]] LogIndex lag(const Core& core) const {
    const LogIndex last = core.log.last().index;
    LogIndex slowest = last;
    for (const auto& [node, progress] : followers_) {
      if (required().contains(node)) slowest = std::min(slowest, progress.match());
    }
    return last - slowest;
  }

  [[nodiscard]] ShardTime time(const Core& core) const;
  [[nodiscard]] const std::set<NodeId>& required() const { return in_sync_.required(); }

  // Of this node or of a follower that it cannot do without.
  [[nodiscard]] std::optional<DiskShortage> shortage(const Core& core) const;

  // Whether this node, or a follower that it cannot do without, has no memory for more replies (R14).
  [[nodiscard]] bool exhausted(const Core& core) const;

  // Whether enough of the set have space that a handover or a smaller set will end a shortage.
  [[nodiscard]] bool majority_has_space(const Core& core) const;

  [[nodiscard]] bool stuck() const { return stuck_; }

  // The follower that should lead instead, if any.
  [[nodiscard]] std::optional<NodeId> heir(const Core& core) const;

  void on_ack(Core& core, NodeId from, const message::Appended& ack);
  void on_chunk_stored(const Core& core, NodeId from, const message::ChunkStored& stored);
  void on_reserved(const Core& core, NodeId from, const message::Reserved& reserved);
  void on_log_read(Core& core, std::uint64_t serial, const outcome::LogRead& read);
  void on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read);
  void on_swap(const Core& core, std::uint64_t serial, SwapOutcome outcome);
  void on_record(const Core& core);
  void on_tick(Core& core);

  void advance_commit(Core& core);
  void flush(Core& core);

 private:
  void match_feeds_to_peers(const Core& core);
  [[nodiscard]] bool judge_stuck(const Core& core) const;
  [[nodiscard]] LogIndex keep_after(const Core& core) const;
  [[nodiscard]] message::Append news(const Core& core) const;
  void shed_log(Core& core) const;

  Instant took_office_;
  ShardTime time_at_office_;
  LogIndex epoch_start_;
  Epoch loss_ = 0;
  bool established_ = false;
  bool stuck_ = false;
  Instant invite_not_before_;
  ProgressByNode followers_;
  InSyncSet in_sync_;
};

}  // namespace bloomery::node
