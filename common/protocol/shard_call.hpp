#pragma once

#include <memory>

#include "common/protocol/operations.hpp"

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

}  // namespace bloomery
