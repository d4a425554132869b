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
};

}  // namespace bloomery
