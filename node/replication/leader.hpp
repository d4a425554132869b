#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "node/replication/follower_progress.hpp"
#include "node/replication/granted_leases.hpp"
#include "node/replication/in_sync_set.hpp"

namespace bloomery::node {

// Numbers a shard's writes for one epoch, and says when they are committed and when reads are safe.
class Leader {
 public:
  Leader(const Group& group, Log& log, const StateMachine& machine, const GrantedLeases& leases,
         NodeId predecessor, Payload first_entry);
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;

  LogIndex propose(Payload payload, Reservation memory) const;

  // Whether its state has every acknowledged write, at this moment. Ask again after reading (R10).
  [[nodiscard]] bool serves() const;

  // Entries that the slowest required follower has yet to acknowledge.
  [[nodiscard]] LogIndex lag() const;

  [[nodiscard]] ShardTime time() const;
  [[nodiscard]] const std::set<NodeId>& required() const { return in_sync_.required(); }

  // Of this node or of a follower that it cannot do without.
  [[nodiscard]] std::optional<DiskShortage> shortage() const;

  // Whether a follower that it cannot do without has no memory for more replies (R14).
  [[nodiscard]] bool follower_exhausted() const;

  // Whether enough of the set have space that a handover or a smaller set will end a shortage.
  [[nodiscard]] bool majority_has_space() const;

  [[nodiscard]] bool stuck() const { return stuck_; }

  // The follower that should lead instead, if any.
  [[nodiscard]] std::optional<NodeId> transfer_target() const;

  void on_reply(NodeId from, const message::Appended& ack);
  template <class... Reply>
  void on_reply(NodeId from, const Reply&... reply) {
    if (const auto found = followers_.find(from); found != followers_.end()) found->second.on_reply(reply...);
  }
  void on_log_read(std::uint64_t serial, const outcome::LogRead& read);
  void on_snapshot_read(std::uint64_t serial, outcome::SnapshotRead& read);
  void on_swap(std::uint64_t serial, SwapOutcome outcome);
  void on_record();
  void on_tick();

  // Empty unless it has only heartbeats to send, and the cluster's version can gather them.
  [[nodiscard]] std::optional<IdleReplica> idle() const;
  void wake(const IdlePeer& follower) { followers_.at(follower.node).wake(follower); }

  void advance_commit();
  void flush();

 private:
  void track_followers();
  [[nodiscard]] bool cannot_commit() const;
  [[nodiscard]] LogIndex keep_after() const;
  [[nodiscard]] message::Append heartbeat() const;
  void compact_log() const;

  const Group& group_;
  const ReplicaContext& context_ = group_.context;
  Log& log_;
  const StateMachine& machine_;
  const GrantedLeases& leases_;

  Instant elected_at_;
  ShardTime time_when_elected_;
  LogIndex epoch_start_;
  Epoch loss_ = 0;
  bool established_ = false;
  bool stuck_ = false;
  Instant transfer_not_before_;
  ProgressByNode followers_;
  InSyncSet in_sync_{group_, followers_};
};

}  // namespace bloomery::node
