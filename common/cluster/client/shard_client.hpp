#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "common/cluster/client/shard_transport.hpp"

namespace bloomery {

// Gets a request to its shard's leader, through failovers, so that a write counts once (R14). It has no
// socket or thread inside, and belongs to one event loop.
class ShardClient {
 public:
  // Never given NotLeader, Busy or Expired: what could not be settled in time is the Error `unavailable`.
  using Callback = std::function<void(Response)>;

  // `session` is random, and sets this client's request ids apart from all others.
  ShardClient(const Clock& clock, ShardTransport& transport, std::uint64_t session);

  // `kept_id` names a write that a client may send again.
  void call(ShardId shard, Request request, std::optional<RequestId> kept_id, Instant give_up_at,
            Callback done);

  // Asks one node, leader or not.
  void ask(const Member& node, ShardId shard, Request request, Instant give_up_at, Callback done);

  void on_reply(Reply reply);
  void on_closed(NodeId node);
  void on_view(SharedView view);
  void on_tick();  // every 20 ms or so
};

}  // namespace bloomery
