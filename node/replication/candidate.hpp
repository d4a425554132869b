#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "node/replication/local_copy.hpp"

namespace bloomery::node {

// One campaign by an in-sync follower for the next epoch (R9). It asks its peers first: their answers bring
// any record that etcd has lost (R13), and keep a node that is merely cut off from deposing a good leader.
class Candidate {
 public:
  // An `invited` one was asked by the leader, and ignores a rejection.
  Candidate(Group& group, const LocalCopy& copy, bool invited);

  void on_pre_vote_reply(NodeId from, const message::PreVoteReply& reply);

  // False once the campaign has failed.
  [[nodiscard]] bool advance();

  [[nodiscard]] bool awaits(std::uint64_t swap) const { return swap_ == swap; }
  [[nodiscard]] bool waited_in_vain_for(NodeId peer) const { return !invited_ && unheard_.contains(peer); }

 private:
  Group& group_;
  ReplicaContext& context_ = group_.context;
  const LocalCopy& copy_;
  std::uint64_t id_;
  bool invited_;
  Epoch epoch_;
  Instant started_;
  std::set<NodeId> unheard_;
  std::size_t support_ = 1;
  bool rejected_ = false;
  std::optional<std::uint64_t> swap_;
};

}  // namespace bloomery::node
