#pragma once

#include <cstdint>
#include <optional>

#include "node/replication/granted_leases.hpp"
#include "node/replication/snapshot_receiver.hpp"

namespace bloomery::node {

// Copies the log of one epoch's leader, and grants it leases.
class Follower {
 public:
  Follower(const Group& group, Log& log, LocalCopy& copy, StateMachine& machine, GrantedLeases& leases)
      : group_(group), log_(log), copy_(copy), machine_(machine), leases_(leases) {}

  void on_append(const message::Append& append);
  void on_chunk(const message::Chunk& chunk);
  void on_log_written() { ack_due_ = true; }
  void on_pages_written(std::uint64_t serial);
  void flush();

  // False, and no lease, unless it is just what the heartbeat says.
  [[nodiscard]] bool on_heartbeat(const Heartbeat& heartbeat, Duration lease);

  // Empty unless it holds all that its leader has told of, and has nothing to say.
  [[nodiscard]] std::optional<IdlePeer> idle() const;
  void wake(const IdlePeer& leader);

  // Its data is gone, and with it all that it knew to match.
  void forget();

  [[nodiscard]] Instant heard_at() const { return heard_at_; }
  [[nodiscard]] Instant able_at() const { return able_at_; }  // when the leader last spoke and was not stuck
  [[nodiscard]] Duration election_timeout() const { return timing::election_timeout(lease_); }
  [[nodiscard]] bool leader_is_stuck() const { return able_at_ < heard_at_; }
  [[nodiscard]] bool has_leader() const { return ack_.has_value(); }
  [[nodiscard]] bool receiving() const { return receiver_.has_value(); }

 private:
  void grant_lease(Instant at, Duration lease);
  [[nodiscard]] std::optional<Heartbeat> expected_heartbeat() const;

  // Where the leader should resume, if the entries do not follow on.
  std::optional<LogIndex> take_entries(const message::Append& append);
  void stop_at_conflict();
  void report_memory();
  void acknowledge();

  const Group& group_;
  const ReplicaContext& context_ = group_.context;
  Log& log_;
  LocalCopy& copy_;
  StateMachine& machine_;
  GrantedLeases& leases_;

  Instant heard_at_ = context_.time.awake();
  Instant able_at_ = heard_at_;
  Duration lease_ = timing::longest_lease;  // the last that it granted
  std::optional<message::Appended> ack_;    // for the latest Append
  bool ack_due_ = false;
  LogIndex matched_ = 0;
  LogIndex keep_after_ = 0;
  std::optional<LogIndex> goal_;
  bool contradicted_ = false;
  EntryPtr unaffordable_;  // the entry whose memory it waits for
  std::optional<SnapshotReceiver> receiver_;
};

}  // namespace bloomery::node
