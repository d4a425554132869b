#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "node/replication/core.hpp"

namespace bloomery::node {

// Has won an epoch, and adopts the latest log among the in-sync replicas before it leads (R9).
class LeaderElect {
 public:
  LeaderElect(Core& core, NodeId predecessor);

  void on_promise(Core& core, NodeId from, const message::Promise& promise);
  void on_tick(Core& core) const;

  [[nodiscard]] bool may_lead(const Core& core) const;

  // A peer that has committed entries which this replica lost, and should lead in its place.
  [[nodiscard]] std::optional<NodeId> better_peer() const { return better_peer_; }

  [[nodiscard]] bool stuck(const Core& core) const { return core.context.since(started_) >= timing::stuck; }
  [[nodiscard]] NodeId predecessor() const { return predecessor_; }

  // The other side of the exchange.
  [[nodiscard]] static message::Promise promise(const Core& core, const message::Prepare& prepare);

 private:
  void ask(Core& core) const;

  NodeId predecessor_;
  Instant started_;
  std::set<NodeId> unheard_;
  bool witnessed_ = false;
  std::optional<NodeId> better_peer_;
};

}  // namespace bloomery::node
