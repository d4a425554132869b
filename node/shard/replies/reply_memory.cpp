#include "node/shard/replies/reply_memory.hpp"

#include <algorithm>
#include <functional>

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
    expect(remembered.until, id);
    bytes_ += bytes_per_reply + remembered.reply.size();
  }
}

const std::string* ReplyMemory::find(const RequestId& id, ShardTime now) const {
  // A router numbers its requests, so most are later than all that are here.
  if (replies_.empty() || replies_.rbegin()->first < id) return nullptr;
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
  const ShardTime until = remembered_until(ticket);
  const std::size_t known = replies_.size();
  Remembered& remembered = replies_.try_emplace(replies_.end(), ticket.id)->second;
  const bool fresh = replies_.size() > known;
  bytes_ += (fresh ? bytes_per_reply : 0) + reply.size() - remembered.reply.size();
  remembered.reply = std::move(reply);
  remembered.until = std::max(remembered.until, until);
  if (fresh) expect(until, ticket.id);
  return response;
}

void ReplyMemory::sweep(ShardTime now) {
  while (!expiries_.empty() && expiries_.front().first <= now) {
    std::ranges::pop_heap(expiries_, std::greater{});
    const auto found = replies_.find(expiries_.back().second);
    expiries_.pop_back();
    if (found->second.until > now) {
      expect(found->second.until, found->first);
    } else {
      bytes_ -= bytes_per_reply + found->second.reply.size();
      replies_.erase(found);
    }
  }
  if (expiries_.empty()) expiries_.shrink_to_fit();
}

void ReplyMemory::expect(ShardTime until, const RequestId& id) {
  expiries_.emplace_back(until, id);
  std::ranges::push_heap(expiries_, std::greater{});
}

}  // namespace bloomery::node
