#include "node/replication/leader_elect.hpp"

#include <algorithm>

namespace bloomery::node {

LeaderElect::LeaderElect(Core& core, NodeId predecessor)
    : predecessor_(predecessor),
      started_(core.context.awake),
      unheard_(core.record.in_sync.begin(), core.record.in_sync.end()) {
  unheard_.erase(core.context.self);
  ask(core);
}

message::Promise LeaderElect::promise(const Core& core, const message::Prepare& prepare) {
  const Log& log = core.log;
  message::Promise promise{core.standing(), log.last(), log.position_at(log.commit())};
  if (complete(promise.standing) && core.short_of_mark()) promise.standing = Standing::behind;
  if (promise.last > prepare.last) {
    for (LogIndex index = log.commit() + 1; index <= promise.last.index; ++index) {
      promise.uncommitted.push_back(log.at(index));
    }
  }
  return promise;
}

void LeaderElect::on_promise(Core& core, NodeId from, const message::Promise& promise) {
  if (unheard_.erase(from) == 0 || !complete(promise.standing)) return;
  witnessed_ = true;
  if (promise.last <= core.log.last()) return;
  if (core.log.fit(promise.committed, promise.uncommitted) == Log::Fit::follows) {
    core.log.merge(promise.uncommitted);
  } else {
    better_peer_ = from;
  }
}

void LeaderElect::on_tick(Core& core) const {
  if (core.context.heartbeat_due) ask(core);
}

bool LeaderElect::may_lead(const Core& core) const {
  const bool none_to_wait_for =
      std::ranges::none_of(unheard_, [&](NodeId peer) { return core.context.view->member(peer) != nullptr; });
  const bool vouched_for = core.standing() == Standing::whole || witnessed_;
  return none_to_wait_for || (vouched_for && core.context.since(started_) >= timing::straggler_grace);
}

void LeaderElect::ask(Core& core) const {
  for (const NodeId peer : unheard_) core.send(peer, message::Prepare{core.log.last()});
}

}  // namespace bloomery::node
