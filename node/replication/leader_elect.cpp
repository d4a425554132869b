#include "node/replication/leader_elect.hpp"

#include <algorithm>

namespace bloomery::node {

LeaderElect::LeaderElect(const Group& group, Log& log, const LocalCopy& copy, NodeId predecessor, bool silent)
    : group_(group),
      log_(log),
      copy_(copy),
      predecessor_(predecessor),
      predecessor_silent_(silent),
      started_(context_.time.awake()),
      unheard_(group_.record().in_sync.begin(), group_.record().in_sync.end()) {
  unheard_.erase(context_.self);
  ask();
}

message::Promise LeaderElect::promise(const Log& log, const LocalCopy& copy,
                                      const message::Prepare& prepare) {
  message::Promise promise{copy.completeness(), log.last(), log.position_at(log.commit())};
  if (complete(promise.completeness) && !copy.current()) promise.completeness = Completeness::behind;
  if (promise.last > prepare.last) {
    for (LogIndex index = log.commit() + 1; index <= promise.last.index; ++index) {
      promise.uncommitted.push_back(log.at(index));
    }
  }
  return promise;
}

void LeaderElect::on_promise(NodeId from, const message::Promise& promise) {
  if (unheard_.erase(from) == 0 || !complete(promise.completeness)) return;
  witnessed_ = true;
  if (promise.last <= log_.last()) return;
  if (log_.fit(promise.committed, promise.uncommitted) == Log::Fit::follows) {
    log_.merge(promise.uncommitted);
  } else {
    better_peer_ = from;
  }
}

void LeaderElect::on_tick() const {
  if (context_.time.heartbeat_due()) ask();
}

bool LeaderElect::may_lead() const {
  const bool none_to_wait_for =
      std::ranges::none_of(unheard_, [&](NodeId peer) { return context_.view->member(peer) != nullptr; });
  const bool vouched_for = copy_.completeness() == Completeness::whole || witnessed_;
  const bool waited = context_.time.since(started_) >= timing::straggler_grace ||
                      (predecessor_silent_ && unheard_.size() == 1 && unheard_.contains(predecessor_));
  return none_to_wait_for || (vouched_for && waited);
}

void LeaderElect::ask() const {
  for (const NodeId peer : unheard_) group_.send(peer, message::Prepare{log_.last()});
}

}  // namespace bloomery::node
