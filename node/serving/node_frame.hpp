#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "common/protocol/shard_call.hpp"
#include "common/wire/version.hpp"
#include "node/replication/heartbeats.hpp"
#include "node/replication/messages.hpp"

namespace bloomery::node {

// What a frame that reaches a node holds. It extends CallFrame.
using NodeFrame = std::variant<Call, Reply, Envelope, Heartbeats, HeartbeatReplies, SyncReport>;

// Empty if that version cannot say it (R21).
[[nodiscard]] std::optional<std::string> encode_frame(ProtocolVersion version, const NodeFrame& frame);

struct DecodedFrame {
  NodeFrame frame;
  ProtocolVersion version = newest_version;  // that a reply must have
};

// Empty if it is malformed, or if it or a command in it is of a newer version.
[[nodiscard]] std::optional<DecodedFrame> decode_frame(std::string_view bytes);

}  // namespace bloomery::node
