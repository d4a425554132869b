#include "node/replication/candidate.hpp"

namespace bloomery::node {

Candidate::Candidate(Core& core, bool invited)
    : id_(core.site.random_id()),
      invited_(invited),
      epoch_(core.record.epoch),
      started_(core.site.awake),
      unheard_(core.record.in_sync.begin(), core.record.in_sync.end()) {
  unheard_.insert(core.target().begin(), core.target().end());
  unheard_.erase(core.site.self);
  for (const NodeId peer : unheard_) core.send(peer, message::Canvass{id_});
}

void Candidate::on_opinion(NodeId from, const message::Opinion& opinion) {
  if (opinion.id != id_ || unheard_.erase(from) == 0) return;
  objected_ = objected_ || (opinion.objects && !invited_);
  ++support_;
}

bool Candidate::advance(Core& core) {
  if (swap_) return true;
  const Duration waited = core.site.since(started_);
  const bool eligible = core.record.includes(core.site.self) && core.current();
  if (objected_ || !eligible || core.record.epoch != epoch_ || waited > timing::canvass) return false;
  if (support_ >= core.site.view->majority() &&
      (invited_ || unheard_.empty() || waited >= timing::straggler_grace)) {
    swap_ = core.swap({.epoch = epoch_ + 1, .leader = core.site.self, .in_sync = core.record.in_sync});
  }
  return true;
}

}  // namespace bloomery::node
