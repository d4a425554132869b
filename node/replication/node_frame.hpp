#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/wire/version.hpp"
#include "node/replication/messages.hpp"

namespace bloomery::node {

// Empty if that version cannot say it (R21).
[[nodiscard]] std::optional<std::string> encode_frame(ProtocolVersion version, const NodeFrame& frame);

struct DecodedFrame {
  NodeFrame frame;
  ProtocolVersion version = newest_version;  // that a reply must have
};

[[nodiscard]] std::optional<DecodedFrame> decode_frame(std::string_view bytes);

}  // namespace bloomery::node
