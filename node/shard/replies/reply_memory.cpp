#include "node/shard/replies/reply_memory.hpp"

#include <algorithm>

#include "common/base/limits.hpp"
#include "common/wire/codec.hpp"

namespace bloomery::node {
namespace {

constexpr std::uint64_t bytes_per_reply = 160;  // the nodes of both containers

}  // namespace

ShardTime remembered_until(const Ticket& ticket) {
  return ticket.deadline + (ticket.kept ? limits::idempotency_window : Duration{});
}

ReplyMemory::ReplyMemory(Replies replies) : replies_(std::move(replies)) {
  for (const auto& [id, remembered] : replies_) {
    expiries_.emplace(remembered.until, id);
    bytes_ += bytes_per_reply + remembered.reply.size();
  }
}

const std::string* ReplyMemory::find(const RequestId& id, ShardTime now) const {
  const auto found = replies_.find(id);
  return found == replies_.end() || found->second.until <= now ? nullptr : &found->second.reply;
}

std::optional<Response> ReplyMemory::recall(const Ticket& ticket, ShardTime now) const {
  if (const std::string* earlier = find(ticket.id, now)) return codec::decode<Response>(*earlier).value();
  if (ticket.deadline <= now) return response::Expired{};
  return std::nullopt;
}

Response ReplyMemory::remember(const Ticket& ticket, Response response) {
  if (std::holds_alternative<response::Busy>(response)) return response;
  std::string reply = codec::encode(response);
  const auto [at, fresh] = replies_.try_emplace(ticket.id);
  Remembered& remembered = at->second;
  bytes_ += (fresh ? bytes_per_reply : 0) + reply.size() - remembered.reply.size();
  expiries_.erase({remembered.until, ticket.id});
  remembered = {std::max(remembered.until, remembered_until(ticket)), std::move(reply)};
  expiries_.emplace(remembered.until, ticket.id);
  return response;
}

void ReplyMemory::sweep(ShardTime now) {
  while (!expiries_.empty() && expiries_.begin()->first <= now) {
    const RequestId id = expiries_.extract(expiries_.begin()).value().second;
    bytes_ -= bytes_per_reply + replies_.extract(id).mapped().reply.size();
  }
}

}  // namespace bloomery::node
