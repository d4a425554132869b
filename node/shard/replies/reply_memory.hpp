#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "common/protocol/shard_call.hpp"

namespace bloomery::node {

// Until when the reply to this attempt must be found.
[[nodiscard]] ShardTime remembered_until(const Ticket& ticket);

// The replies to a catalog's recent writes (R14), and those that a partition has from a checkpoint of version
// 1. What it finds depends only on the time that it is asked at, and not on when it was last swept, so
// replicas may sweep at different moments.
class ReplyMemory {
 public:
  struct Remembered {
    ShardTime until{};
    std::string reply;
  };
  using Replies = std::map<RequestId, Remembered>;

  ReplyMemory() = default;
  explicit ReplyMemory(Replies replies);

  // Null if there is none.
  [[nodiscard]] const std::string* find(const RequestId& id, ShardTime now) const;

  // The response to a repeat, or the refusal of a write that is late.
  [[nodiscard]] std::optional<Response> recall(const Ticket& ticket, ShardTime now) const;

  // Gives `response` back. Busy is no answer yet, and is not remembered.
  Response remember(const Ticket& ticket, Response response);
  void sweep(ShardTime now);

  [[nodiscard]] const Replies& replies() const { return replies_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  Replies replies_;
  std::set<std::pair<ShardTime, RequestId>> expiries_;
  std::uint64_t bytes_ = 0;
};

}  // namespace bloomery::node
