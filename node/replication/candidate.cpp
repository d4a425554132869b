#include "node/replication/candidate.hpp"

namespace bloomery::node {

Candidate::Candidate(Core& core, bool invited)
    : id_(core.context.random_id()),
      invited_(invited),
      epoch_(core.record.epoch),
      started_(core.context.awake),
      unheard_(core.record.in_sync.begin(), core.record.in_sync.end()) {
  unheard_.insert(core.target().begin(), core.target().end());
  unheard_.erase(core.context.self);
  for (const NodeId peer : unheard_) core.send(peer, message::PreVote{id_});
}

void Candidate::on_pre_vote_reply(NodeId from, const message::PreVoteReply& reply) {
  if (reply.id != id_ || unheard_.erase(from) == 0) return;
  objected_ = objected_ || (reply.objects && !invited_);
  ++support_;
}

bool Candidate::advance(Core& core) {
  if (swap_) return true;
  const Duration waited = core.context.since(started_);
  const bool eligible = core.record.includes(core.context.self) && core.current();
  if (objected_ || !eligible || core.record.epoch != epoch_ || waited > timing::pre_vote) return false;
  if (support_ >= core.context.view->majority() &&
      (invited_ || unheard_.empty() || waited >= timing::straggler_grace)) {
    swap_ = core.swap({.epoch = epoch_ + 1, .leader = core.context.self, .in_sync = core.record.in_sync});
  }
  return true;
}

}  // namespace bloomery::node
