#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "node/replication/candidate.hpp"
#include "node/replication/follower.hpp"
#include "node/replication/leader.hpp"
#include "node/replication/leader_elect.hpp"
#include "node/replication/unclean_election.hpp"

namespace bloomery::node {

// One node's part in one shard: it passes each event to its role, and changes roles. Every node has one for
// every shard, though most may be empty. It has no socket, disk or thread inside.
class Replica {
 public:
  enum class Election : std::uint8_t { pending, won, refused };

  Replica(ReplicaContext& context, ShardId shard, StateMachine& machine, const RecoveredLog& recovered,
          bool stopped_cleanly);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  // Takes any message. False if it is malformed, or of an earlier epoch.
  bool on_message(const Envelope& envelope);
  void on_disk(std::uint64_t serial, LogOutcome outcome);
  void on_swap(const Swap& swap, const SwapResult& result);
  void on_view();
  void on_tick();

  // Has the disk sync its log once more, unless it is about to. The copy must have no unused data.
  void probe_disk() {
    if (!log_.writing()) log_.force_write();
  }

  // Gives whether it grants the lease.
  [[nodiscard]] bool on_heartbeat(const Heartbeats& all, const Heartbeat& heartbeat);
  void on_reply(const HeartbeatReplies& all, const HeartbeatReply& reply);

  // After flush(). Unless it is empty, IdleReplicas may stand in for this one, which must then be given no
  // event before wake().
  [[nodiscard]] std::optional<IdleReplica> idle() const;
  void wake(const IdleReplica& idle);

  // After any events, call these two in turn. A leader proposes between them, to share the sync and the send.
  void apply();
  void flush();

  // An operator found no current copy under `record`, and wants this one to lead (R20). Ask until it is
  // decided.
  [[nodiscard]] Election elect_uncleanly(const ShardRecord& record);

  // If it awaits this result of StateMachine::salvage(), load the state machine with it and say so.
  [[nodiscard]] bool awaits_salvage(std::uint64_t serial) const;
  void on_salvaged();

  [[nodiscard]] const Group& group() const { return group_; }
  [[nodiscard]] const Log& log() const { return log_; }
  [[nodiscard]] const LocalCopy& copy() const { return copy_; }
  [[nodiscard]] const Leader* leader() const { return std::get_if<Leader>(&role_); }

  // While it is leaving, it hands over the lead and asks to be left out of the in-sync set.
  void set_leaving(bool leaving) { group_.set_leaving(leaving); }
  [[nodiscard]] bool has_left() const { return !group_.self_in_sync() && trusts_leader(); }

  // For a node that is stopping: whether staying longer would spare the shard a pause.
  [[nodiscard]] bool still_needed() const;

 private:
  void dispatch(NodeId from, const Message& message);
  void on_record(const ShardRecord& record);
  void become_follower() { role_.emplace<Follower>(group_, log_, copy_, machine_, leases_); }
  void become_leader(NodeId predecessor, Payload::Control first_entry);

  [[nodiscard]] bool applying_can_wait() const;
  [[nodiscard]] bool may_campaign() const;
  [[nodiscard]] bool should_campaign(const Follower& follower) const;
  [[nodiscard]] bool trusts_leader() const;
  [[nodiscard]] bool holds_something(const Follower& follower) const;
  [[nodiscard]] bool moved_away(const Follower& follower) const;
  void advance_election();
  void advance_unclean_election();
  void report_older_copy();

  ReplicaContext& context_;
  StateMachine& machine_;
  Log log_;
  Group group_;
  LocalCopy copy_;
  GrantedLeases leases_;

  std::variant<Follower, LeaderElect, Leader> role_;
  std::optional<Candidate> candidate_;  // a follower goes on following while it campaigns
  std::optional<UncleanElection> unclean_election_;
  Instant campaign_not_before_;
  bool older_copy_reported_ = false;
  bool ticked_ = false;  // since entries were last applied
};

}  // namespace bloomery::node
