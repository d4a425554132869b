#include "common/cluster/client/shard_client.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "common/cluster/upgrade.hpp"
#include "common/protocol/shard_call.hpp"

namespace bloomery {
namespace {

constexpr Duration refusal_pause = 10ms;  // and then until the next tick
constexpr Duration longest_refusal_pause = 200ms;
constexpr std::uint32_t quick_refusals = 5;  // a handover is over by then; later ones double the pause
constexpr Duration attempt_timeout = 2s;
constexpr Duration deadline_slack = 1s;

// An attempt's id is its call's serial, then its number within that call.
constexpr unsigned attempt_bits = 24;
constexpr std::uint32_t max_attempts = 1U << attempt_bits;

// Differs between sessions, so a late reply to an earlier client cannot settle a call of this one.
std::uint64_t first_serial(std::uint64_t session) {
  return (session * 0x9e3779b97f4a7c15U) >> (attempt_bits + 1);
}

std::uint64_t serial_of(std::uint64_t attempt_id) { return attempt_id >> attempt_bits; }

std::string_view name_of(const Request& request) {
  return std::visit(
      []<class Op>(const Op& /*op*/) -> std::string_view {
        if constexpr (KeyOperation<Op>) return Op::name;
        return "write";
      },
      request);
}

const std::shared_ptr<const Request>& ping() {
  static const auto request = std::make_shared<const Request>(request::Ping{});
  return request;
}

}  // namespace

ShardClient::ShardClient(const Clock& clock, ShardTransport& transport, std::uint64_t session)
    : clock_(clock), transport_(&transport), session_(session), next_serial_(first_serial(session)) {}

ShardClient::ShardClient(const Clock& clock,
                         const std::function<std::unique_ptr<ShardTransport>(ShardClient&)>& make_transport,
                         std::uint64_t session)
    : clock_(clock),
      session_(session),
      next_serial_(first_serial(session)),
      own_transport_(make_transport(*this)) {
  transport_ = own_transport_.get();
}

void ShardClient::call(ShardId shard, Request request, std::optional<RequestId> kept_id, Instant give_up_at,
                       Callback done) {
  const auto call = open(shard, std::move(request), give_up_at, std::move(done));
  if (kept_id) call->second.ticket = {.id = *kept_id, .kept = true};
  send(call, call->second.started);
}

void ShardClient::ask(const Member& node, ShardId shard, Request request, Instant give_up_at, Callback done) {
  const auto call = open(shard, std::move(request), give_up_at, std::move(done));
  call->second.only_node = std::make_unique<const Member>(node);
  send(call, call->second.started);
}

ShardClient::Calls::iterator ShardClient::open(ShardId shard, Request request, Instant give_up_at,
                                               Callback done) {
  const std::uint64_t number = next_serial_++;
  const auto call = calls_.try_emplace(calls_.end(), serial_of(number << attempt_bits));
  Pending& pending = call->second;
  pending.shard = shard;
  pending.request = std::make_shared<const Request>(std::move(request));
  pending.done = std::move(done);
  pending.started = clock_.now();
  pending.give_up_at = give_up_at;
  pending.ticket.id = {session_, number};
  return call;
}

void ShardClient::send(Calls::iterator call, Instant now, bool detour) {
  Pending& pending = call->second;
  if (now >= pending.give_up_at || pending.attempts == max_attempts) return;
  if (pending.attempts == 0 && view_->founded() && !can_ask(view_->version, pending.request)) {
    pending.obstacle = Obstacle::outdated;
    pending.give_up_at = now;
    return;
  }
  const Member* node = choose_node(pending, detour);
  if (node == nullptr) {
    pending.obstacle = view_->founded() ? Obstacle::no_address : Obstacle::unfounded;
    pending.resend_at = now + refusal_pause;
    return;
  }
  if (pending.needs_time() && pending.shard < shards_.size()) {
    if (const auto offset = shards_[pending.shard].time_offset) {
      pending.ticket.deadline = pending.give_up_at.time_since_epoch() + *offset + deadline_slack;
      pending.stamped = true;
      pending.first_attempt = pending.attempts;
    }
  }
  pending.node = node->id;
  pending.obstacle = Obstacle::silent;
  pending.resend_at = now + attempt_timeout;
  const std::uint64_t id = (call->first << attempt_bits) | pending.attempts++;
  transport_->send(*node,
                   {id, pending.shard, pending.ticket, pending.needs_time() ? ping() : pending.request});
}

const Member* ShardClient::choose_node(Pending& pending, bool detour) const {
  if (pending.only_node) return pending.only_node.get();
  if (pending.shard >= shards_.size()) return nullptr;
  const ShardRecord& known = shards_[pending.shard].record;
  const Member* leader = view_->member(known.leader);
  if (leader != nullptr && !(detour && pending.node == known.leader)) return leader;
  for (std::size_t tried = 0; tried < known.in_sync.size(); ++tried) {
    const Member* other = view_->member(known.in_sync[pending.detours++ % known.in_sync.size()]);
    if (other != nullptr && other != leader) return other;
  }
  return leader;
}

void ShardClient::on_reply(Reply&& reply) {
  const auto call = calls_.find(serial_of(reply.id));
  if (call == calls_.end()) return;
  Pending& pending = call->second;
  const auto attempt = static_cast<std::uint32_t>(reply.id % max_attempts);
  if (attempt < pending.first_attempt || attempt >= pending.attempts) return;
  const bool latest = attempt + 1 == pending.attempts;
  const ShardId shard = pending.shard;

  // Counted from the start of the call, so that a reply which was held up cannot make deadlines too early.
  const bool told_time = reply.time && shard < shards_.size();
  if (told_time) shards_[shard].time_offset = *reply.time - pending.started.time_since_epoch();

  if (const auto* redirect = std::get_if<response::NotLeader>(&reply.response)) {
    if (latest) on_refusal(call, Obstacle::not_leader);
    if (!learn(shard, redirect->record)) return;
    // A failover brings news of many shards, so the other calls wait for one pass over all of them.
    moved_.insert(shard);
    if (!pending.only_node) resend(call, clock_.now());
  } else if (std::holds_alternative<response::Busy>(reply.response)) {
    if (latest) on_refusal(call, Obstacle::busy);
  } else if (std::holds_alternative<response::Expired>(reply.response)) {
    on_expired(call);
  } else if (std::holds_alternative<response::NoPartition>(reply.response) && pending.stamped &&
             pending.attempts - pending.first_attempt > 1) {
    if (traits_of(*pending.request).safe_to_repeat())
      return settle(call, response::NoPartition{.after_resend = true});
    // Another attempt may have taken effect before the filter got another name.
    settle(call, make_error(ErrorCode::unavailable,
                            "shard {} no longer has the filter; the outcome of the {} is unknown", shard,
                            name_of(*pending.request)));
  } else if (!pending.needs_time() || std::holds_alternative<Error>(reply.response)) {
    settle(call, std::move(reply.response));
  } else if (told_time) {
    send(call, clock_.now());
  } else if (latest) {
    on_refusal(call, Obstacle::busy);
  }
}

void ShardClient::on_refusal(Calls::iterator call, Obstacle obstacle) {
  Pending& pending = call->second;
  if (pending.obstacle != Obstacle::silent) return;
  const Instant now = clock_.now();
  pending.obstacle = obstacle;
  pending.pause = ++pending.refusals <= quick_refusals ? refusal_pause
                                                       : std::min(2 * pending.pause, longest_refusal_pause);
  pending.resend_at = now + pending.pause;
  if (obstacle == Obstacle::busy && !std::exchange(pending.was_busy, true)) send(call, now);
}

void ShardClient::on_expired(Calls::iterator call) {
  Pending& pending = call->second;
  if (pending.attempts - pending.first_attempt > 1) {
    // Another attempt may have taken effect, and its reply is forgotten by now.
    settle(call, make_error(ErrorCode::unavailable,
                            "shard {} did not confirm the write before its deadline; its outcome is unknown",
                            pending.shard));
    return;
  }
  pending.stamped = false;
  pending.first_attempt = pending.attempts;
  send(call, clock_.now());
}

void ShardClient::settle(Calls::iterator call, Response&& response) {
  const Callback done = std::move(call->second.done);
  calls_.erase(call);
  done(std::move(response));
}

void ShardClient::on_closed(NodeId node) {
  for (auto call = calls_.begin(); call != calls_.end(); ++call) {
    if (call->second.node == node) on_refusal(call, Obstacle::closed);
  }
}

void ShardClient::on_view(SharedView view) {
  if (view->id != view_->id) {
    shards_.clear();
    moved_.clear();
  }
  view_ = std::move(view);
  transport_->on_view(*view_);
  std::vector<bool> changed(view_->records.size());
  for (ShardId shard = 0; shard < changed.size(); ++shard) {
    const bool first = shard == shards_.size();
    if (first) shards_.push_back({view_->records[shard], std::nullopt});
    changed[shard] = first || learn(shard, view_->records[shard]);
  }
  resend_if([&changed](const Pending& pending) {
    return pending.shard < changed.size() && changed[pending.shard];
  });
}

bool ShardClient::learn(ShardId shard, const ShardRecord& record) {
  if (shard >= shards_.size() || !record.newer_than(shards_[shard].record)) return false;
  const ShardRecord old = std::exchange(shards_[shard].record, record);
  return old.leader != record.leader || old.epoch != record.epoch;
}

template <class Predicate>
void ShardClient::resend_if(Predicate predicate) {
  const Instant now = clock_.now();
  for (auto call = calls_.begin(); call != calls_.end(); ++call) {
    if (!call->second.only_node && predicate(call->second)) resend(call, now);
  }
}

void ShardClient::resend(Calls::iterator call, Instant now) {
  call->second.refusals = 0;
  send(call, now);
}

void ShardClient::on_tick() {
  if (const std::set<ShardId> moved = std::exchange(moved_, {}); !moved.empty()) {
    resend_if([&](const Pending& pending) {
      return moved.contains(pending.shard) &&
             (pending.node != record(pending.shard).leader || pending.obstacle != Obstacle::silent);
    });
  }
  const Instant now = clock_.now();
  std::vector<std::uint64_t> overdue;
  for (auto call = calls_.begin(); call != calls_.end(); ++call) {
    const Pending& pending = call->second;
    if (now >= pending.give_up_at) {
      overdue.push_back(call->first);
    } else if (now >= pending.resend_at) {
      send(call, now, pending.obstacle == Obstacle::silent || pending.obstacle == Obstacle::closed);
    }
  }
  for (const std::uint64_t serial : overdue) {
    if (const auto call = calls_.find(serial); call != calls_.end()) settle(call, unavailable(call->second));
  }
}

Error ShardClient::unavailable(const Pending& pending) const {
  if (pending.obstacle == Obstacle::outdated) return needs_upgrade(*view_);
  static constexpr std::array<std::string_view, 7> causes{
      "the request's time ran out before it could be asked",
      "the cluster is not founded yet, or etcd has not answered",
      "none of its replicas is a known member",
      "node {} did not answer in time",
      "node {} cannot be reached (the router's log says why)",
      "it has no leader that answers, and node {} does not lead it",
      "node {} leads it but cannot serve it now",
  };
  const Member* node = pending.only_node ? pending.only_node.get() : view_->member(pending.node);
  const std::string cause = fmt::format(fmt::runtime(causes.at(static_cast<std::size_t>(pending.obstacle))),
                                        node != nullptr ? node->name : fmt::format("{:016x}", pending.node));
  return make_error(ErrorCode::unavailable, "shard {} is unavailable: {}{}", pending.shard, cause,
                    pending.stamped ? "; the outcome of the write is unknown" : "");
}

}  // namespace bloomery
