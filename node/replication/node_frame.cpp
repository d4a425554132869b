#include "node/replication/node_frame.hpp"

#include <utility>

#include "common/wire/versioned.hpp"

namespace bloomery::node {

std::optional<std::string> encode_frame(ProtocolVersion version, const NodeFrame& frame) {
  return wire::encode_frame(version, frame);
}

std::optional<DecodedFrame> decode_frame(std::string_view bytes) {
  std::optional<NodeFrame> frame = wire::decode_frame<NodeFrame>(bytes);
  if (!frame) return std::nullopt;
  return DecodedFrame{*std::move(frame), wire::version_of_frame(bytes)};
}

}  // namespace bloomery::node
