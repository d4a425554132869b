#pragma once

#include <utility>

#include "node/serving/proposer.hpp"

namespace bloomery::node {

// A call that has not been answered yet.
struct PendingCall {
  Call call;
  ReplyTo reply_to;
  Instant arrived;
};

// Sends a leader's replies. They tell the shard's time, from which callers make their tickets' deadlines.
class Replier {
 public:
  Replier(HostedShard& shard, const Leader& leader) : shard_(shard), leader_(leader) {}

  void send(PendingCall& pending, Response&& response) {
    send(std::move(pending.reply_to), pending.call.id, std::move(response));
  }

  // For what did not come through the log. The process may have been paused while it read (R10).
  void send_if_leased(PendingCall& pending, Response&& response) {
    if (!leader_.serves()) response = response::Busy{};
    send(pending, std::move(response));
  }

  [[nodiscard]] Proposer::Then later(PendingCall& pending) {
    return [this, reply_to = std::move(pending.reply_to), id = pending.call.id](Response response) mutable {
      send(std::move(reply_to), id, std::move(response));
    };
  }

  // The epoch is over. Touches the leader no more.
  void close() { closed_ = true; }

 private:
  void send(ReplyTo&& reply_to, std::uint64_t id, Response&& response) {
    const bool knows_time = !closed_ && !std::holds_alternative<response::Busy>(response);
    shard_.context.out.replies.emplace_back(
        std::move(reply_to),
        Reply{id, knows_time ? std::optional{leader_.time()} : std::nullopt, std::move(response)});
  }

  HostedShard& shard_;
  const Leader& leader_;
  bool closed_ = false;
};

}  // namespace bloomery::node
