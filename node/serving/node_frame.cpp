#include "node/serving/node_frame.hpp"

#include <algorithm>
#include <utility>

#include "common/wire/versioned.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {
namespace {

bool commands_are_known(const NodeFrame& frame) {
  const auto* envelope = std::get_if<Envelope>(&frame);
  return envelope == nullptr || std::ranges::all_of(envelope->entries(), [](const EntryPtr& entry) {
           return decode(entry->payload) != nullptr;
         });
}

}  // namespace

std::optional<std::string> encode_frame(ProtocolVersion version, const NodeFrame& frame) {
  // Only a node that knows of the rise sends Heartbeats, and it can read the replies of one that does not
  // yet.
  return wire::encode_frame(std::holds_alternative<HeartbeatReplies>(frame) ? newest_version : version,
                            frame);
}

std::optional<DecodedFrame> decode_frame(std::string_view bytes) {
  std::optional<NodeFrame> frame = wire::decode_frame<NodeFrame>(bytes);
  if (!frame || !commands_are_known(*frame)) return std::nullopt;
  return DecodedFrame{*std::move(frame), wire::version_of_frame(bytes)};
}

}  // namespace bloomery::node
