#pragma once

#include <optional>
#include <set>

#include "node/replication/local_copy.hpp"

namespace bloomery::node {

// Has won an epoch, and adopts the latest log among the in-sync replicas before it leads (R9).
class LeaderElect {
 public:
  // A `silent` predecessor has had its grace in the pre-vote.
  LeaderElect(const Group& group, Log& log, const LocalCopy& copy, NodeId predecessor, bool silent);

  void on_promise(NodeId from, const message::Promise& promise);
  void on_tick() const;

  [[nodiscard]] bool may_lead() const;

  // A peer that has committed entries which this replica lost, and should lead in its place.
  [[nodiscard]] std::optional<NodeId> better_peer() const { return better_peer_; }

  [[nodiscard]] bool stuck() const { return context_.time.since(started_) >= timing::stuck; }
  [[nodiscard]] NodeId predecessor() const { return predecessor_; }

  // The other side of the exchange.
  [[nodiscard]] static message::Promise promise(const Log& log, const LocalCopy& copy,
                                                const message::Prepare& prepare);

 private:
  void ask() const;

  const Group& group_;
  const ReplicaContext& context_ = group_.context;
  Log& log_;
  const LocalCopy& copy_;
  NodeId predecessor_;
  bool predecessor_silent_;
  Instant started_;
  std::set<NodeId> unheard_;
  bool witnessed_ = false;
  std::optional<NodeId> better_peer_;
};

}  // namespace bloomery::node
