#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/protocol/shard_call.hpp"
#include "common/wire/version.hpp"

// The frames between a caller and a node. An encoding is empty if that version cannot say it (R21).
namespace bloomery {

[[nodiscard]] std::optional<std::string> encode_call(ProtocolVersion version, const Call& call);

// The version is that of the call.
[[nodiscard]] std::optional<std::string> encode_reply(ProtocolVersion version, Reply reply);

// Of any version. Empty if it is no reply.
[[nodiscard]] std::optional<Reply> decode_reply(std::string_view frame);

// Whether a cluster of that version can carry it out.
[[nodiscard]] bool can_ask(ProtocolVersion version, const std::shared_ptr<const Request>& request);

}  // namespace bloomery
