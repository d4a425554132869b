#pragma once

#include "common/cluster/cluster_view.hpp"
#include "common/protocol/shard_call.hpp"

namespace bloomery {

// Carries calls to nodes. A call may be lost, late or repeated. Its reply goes to ShardClient::on_reply,
// and never from inside send().
class ShardTransport {
 public:
  virtual ~ShardTransport() = default;
  virtual void send(const Member& node, const Call& call) = 0;

  // Told of each view before any call that follows from it.
  virtual void on_view(const ClusterView& /*view*/) {}
};

// The view's cluster or, for a process that started after the store was lost, the one that the present nodes
// belong to. 0 if they name none, or several.
[[nodiscard]] ClusterId cluster_to_reach(const ClusterView& view);

}  // namespace bloomery
