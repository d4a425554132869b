#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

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
  struct Applied {
    LogIndex index = 0;
    Response response;
  };

  Replica(ThreadContext& context, ShardId shard, RecoveredShard recovered, bool stopped_cleanly);

  void on_message(const Envelope& envelope);
  void on_disk(DiskResult result);
  void on_swap(const Swap& swap, const SwapResult& result);
  void on_view();
  void on_tick();

  // Busy until it leads, which the caller learns by asking again.
  [[nodiscard]] Response on_take_lead(const request::TakeLead& order);

  // After any events, call these two in turn. A leader gets back what its entries gave.
  [[nodiscard]] std::vector<Applied> apply();
  void flush();

  [[nodiscard]] Core& core() { return core_; }
  [[nodiscard]] const Core& core() const { return core_; }
  [[nodiscard]] const Leader* leader() const { return std::get_if<Leader>(&role_); }
  [[nodiscard]] response::Report report() const;

  // For a node that is stopping: whether staying longer would spare the shard a pause.
  [[nodiscard]] bool still_needed() const;

 private:
  void on_record(const ShardRecord& record);
  [[nodiscard]] bool applying_can_wait() const;
  void take(NodeId from, const message::Append& append);
  void take(NodeId from, const message::Appended& ack);
  void take(NodeId from, const message::PreVote& pre_vote);
  void take(NodeId from, const message::PreVoteReply& reply);
  void take(NodeId from, const message::Prepare& prepare);
  void take(NodeId from, const message::Promise& promise);
  void take(NodeId from, const message::TakeOver& invitation);
  void take(NodeId from, const message::Chunk& chunk);
  void take(NodeId from, const message::ChunkStored& stored);
  void take(NodeId from, const message::Reserve& reserve);
  void take(NodeId from, const message::Reserved& reserved);
  void take(NodeId /*from*/, const message::Outdated& /*only_a_record*/) {}

  [[nodiscard]] bool may_stand() const;
  [[nodiscard]] bool should_stand(const Follower& follower) const;
  [[nodiscard]] bool trusts_leader() const;
  [[nodiscard]] bool moved_away(const Follower& follower) const;
  void advance_election();
  void advance_unclean_election();
  void explain_shortfall();

  Core core_;
  std::variant<Follower, LeaderElect, Leader> role_;
  std::optional<Candidate> candidate_;  // a follower goes on following while it stands
  std::optional<UncleanElection> unclean_election_;
  Instant stand_not_before_;
  bool shortfall_explained_ = false;
  bool ticked_ = false;  // since entries were last applied
};

}  // namespace bloomery::node
