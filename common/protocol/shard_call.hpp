#pragma once

#include <memory>

#include "common/protocol/operations.hpp"
#include "common/wire/version.hpp"

// A request on its way to a shard, and the response on its way back. It is wire format: add at the end.
namespace bloomery {

struct Call {
  std::uint64_t id = 0;  // of this attempt, chosen by the caller
  ShardId shard = 0;
  Ticket ticket;
  std::shared_ptr<const Request> request;
};

struct Reply {
  std::uint64_t id = 0;
  std::optional<ShardTime> time;  // from a leader that serves
  Response response;
};

// What a frame between a router and a node holds. Nodes append their own alternatives.
using CallFrame = std::variant<Call, Reply>;

// An encoding is empty if that version cannot say it (R21).
[[nodiscard]] std::optional<std::string> encode_call(ProtocolVersion version, const Call& call);

// The version is that of the call.
[[nodiscard]] std::optional<std::string> encode_reply(ProtocolVersion version, Reply reply);

// Of any version. Empty if it is no reply.
[[nodiscard]] std::optional<Reply> decode_reply(std::string_view frame);

// Whether a cluster of that version can carry it out.
[[nodiscard]] bool can_ask(ProtocolVersion version, const std::shared_ptr<const Request>& request);

}  // namespace bloomery
