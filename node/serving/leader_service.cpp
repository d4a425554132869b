#include "node/serving/leader_service.hpp"

#include <utility>

#include "node/serving/admission.hpp"

namespace bloomery::node {
namespace {

constexpr Duration longest_wait = 1s;

// One request can name more cold filters than memory holds. Fetched all at once, they would push each other
// out before any was written to. So a share is taken only while fewer calls wait than this, or else one each
// tick.
constexpr std::size_t most_waiting_beside_shares = 4;

// Told Busy, its router would ask again only at its next tick, long after the other shards have answered.
bool awaits_own_intent(const Catalog& catalog, const Call& call) {
  const auto* drop = std::get_if<request::Drop>(&*call.request);
  if (drop == nullptr || !catalog.unfinished().contains(drop->name)) return false;
  const std::optional<Intent> intent = catalog.intent(drop->name);
  return intent && intent->ticket.id == call.ticket.id;
}

}  // namespace

void LeaderService::receive(PendingCall pending) {
  const request::Traits traits = traits_of(*pending.call.request);
  if (!traits.waits_for_log_room()) return leader_.serves() ? serve(pending) : hold(WaitsFor::lease, pending);
  if (const std::uint64_t most = shard_.context.tuning.backlog_bytes / 2;
      traits.body == request::with_keys && bytes_of(pending.call) > most) {
    return replier_.send_if_leased(
        pending,
        make_error(ErrorCode::too_large,
                   "--max-memory lets node {} log {} bytes of hashes at once, and the batch has {}; "
                   "send smaller batches",
                   shard_.replica.group().name_of(shard_.context.self), most, bytes_of(pending.call)));
  }
  if (!waiting_[WaitsFor::log_room].empty() || !has_log_room(pending.call) || !leader_.serves()) {
    return hold(WaitsFor::log_room, pending);
  }
  serve(pending);
}

// While the disk is short a write does not wait, so that it is refused at once.
bool LeaderService::has_log_room(const Call& call) const {
  return (shard_.backlog.has_room(bytes_of(call)) && !shard_.memory_exhausted()) || leader_.shortage();
}

void LeaderService::serve(PendingCall& pending) {
  Admission admission = admit(shard_, *pending.call.request);
  if (admission.refusal) return replier_.send_if_leased(pending, *std::move(admission.refusal));
  if (awaits_own_intent(shard_.state().catalog(), pending.call)) return hold(WaitsFor::intent, pending);
  if (admission.to_fetch.empty()) return dispatcher_.run(pending);
  shard_.machine.cache().fetcher.want(admission.to_fetch);
  hold(WaitsFor::fetch, pending);
}

void LeaderService::receive_next_share() {
  PendingCall share = waiting_.pop(WaitsFor::turn);
  share.arrived = shard_.context.time.awake();
  receive(std::move(share));
}

void LeaderService::hold(WaitsFor wait, PendingCall& pending) {
  if (!waiting_.push(wait, pending)) replier_.send(pending, response::Busy{});
}

void LeaderService::on_tick() {
  proposer_.on_tick();
  if (!waiting_[WaitsFor::turn].empty()) receive_next_share();
  for (const WaitsFor wait : every_wait) {
    while (wait != WaitsFor::turn && !waiting_[wait].empty() &&
           shard_.context.time.since(waiting_[wait].front().arrived) >= longest_wait) {
      PendingCall pending = waiting_.pop(wait);
      const bool lacks_memory = wait == WaitsFor::log_room && shard_.memory_exhausted();
      Outcome refusal = lacks_memory ? lack_of_space(shard_, leader_) : std::nullopt;
      replier_.send_if_leased(pending, std::move(refusal).value_or(response::Busy{}));
    }
  }
  arrivals_seen_.reset();
  scheduler_.on_tick();
}

void LeaderService::resume() {
  const std::uint64_t arrivals = shard_.machine.cache().fetcher.arrivals();
  if (std::exchange(arrivals_seen_, arrivals) != arrivals) {
    for (std::size_t left = waiting_[WaitsFor::fetch].size(); left > 0; --left)
      receive(waiting_.pop(WaitsFor::fetch));
  }
  for (std::size_t left = waiting_[WaitsFor::intent].size(); left > 0; --left)
    receive(waiting_.pop(WaitsFor::intent));
  for (const WaitsFor wait : {WaitsFor::lease, WaitsFor::log_room}) {
    while (!waiting_[wait].empty() &&
           (wait == WaitsFor::lease || has_log_room(waiting_[wait].front().call)) && leader_.serves()) {
      PendingCall pending = waiting_.pop(wait);
      serve(pending);
    }
  }
  while (!waiting_[WaitsFor::turn].empty() &&
         waiting_[WaitsFor::fetch].size() + waiting_[WaitsFor::log_room].size() < most_waiting_beside_shares)
    receive_next_share();
  if (awaits_other_shards() && leader_.serves()) {
    intents_.advance();
    splits_.advance();
    divider_.advance();
  }
  scheduler_.advance();
}

void LeaderService::close() {
  replier_.close();
  proposer_.abandon();
  dispatcher_.abandon();
  divider_.abandon();
  for (const WaitsFor wait : every_wait) {
    while (!waiting_[wait].empty()) {
      PendingCall pending = waiting_.pop(wait);
      replier_.send(pending, response::NotLeader{shard_.record()});
    }
  }
}

}  // namespace bloomery::node
