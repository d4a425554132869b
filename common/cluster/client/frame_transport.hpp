#pragma once

#include <memory>

#include "common/cluster/client/shard_client.hpp"
#include "common/net/event_loop.hpp"
#include "common/net/peer_options.hpp"

namespace bloomery {

// Carries `client`'s calls to nodes over TCP, as encoded CallFrames. It belongs to `loop`, like the client.
[[nodiscard]] std::unique_ptr<ShardTransport> make_frame_transport(EventLoop& loop, ShardClient& client,
                                                                   const PeerOptions& options);

}  // namespace bloomery
