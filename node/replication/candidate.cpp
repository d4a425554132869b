#include "node/replication/candidate.hpp"

namespace bloomery::node {

Candidate::Candidate(Group& group, const LocalCopy& copy, bool invited)
    : group_(group),
      copy_(copy),
      id_(context_.random_id()),
      invited_(invited),
      epoch_(group_.record().epoch),
      started_(context_.time.awake()),
      unheard_(group_.record().in_sync.begin(), group_.record().in_sync.end()) {
  unheard_.insert(group_.target().begin(), group_.target().end());
  unheard_.erase(context_.self);
  for (const NodeId peer : unheard_) group_.send(peer, message::PreVote{id_});
}

void Candidate::on_pre_vote_reply(NodeId from, const message::PreVoteReply& reply) {
  if (reply.id != id_ || unheard_.erase(from) == 0) return;
  rejected_ = rejected_ || (reply.rejects && !invited_);
  ++support_;
}

bool Candidate::advance() {
  if (swap_) return true;
  const Duration waited = context_.time.since(started_);
  const bool eligible = group_.self_in_sync() && copy_.current();
  if (rejected_ || !eligible || group_.record().epoch != epoch_ || waited > timing::pre_vote) return false;
  if (support_ >= context_.view->majority() &&
      (invited_ || unheard_.empty() || waited >= timing::straggler_grace)) {
    swap_ = group_.swap({.epoch = epoch_ + 1, .leader = context_.self, .in_sync = group_.record().in_sync});
  }
  return true;
}

}  // namespace bloomery::node
