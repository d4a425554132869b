#include "node/serving/leader_service.hpp"

#include <utility>

#include "common/base/invariant.hpp"
#include "node/serving/fit.hpp"
#include "node/serving/loss_gate.hpp"
#include "node/serving/well_formed.hpp"

namespace bloomery::node {
namespace {

constexpr Duration longest_parking = 1s;
constexpr std::uint64_t parking_bytes = 16 * limits::mib;
constexpr std::uint64_t own_parking_bytes = 32 * limits::kib;

// Those that wait for room in the log.
bool is_add(const Call& call) {
  return std::holds_alternative<request::Add>(*call.request) ||
         std::holds_alternative<request::LoadPiece>(*call.request) ||
         std::holds_alternative<request::Remove>(*call.request) ||
         std::holds_alternative<request::UnitePiece>(*call.request);
}

// These are logged without a look at their filter, which may be too large to fetch.
bool is_only_logged(const Call& call) {
  return std::holds_alternative<request::RemovePartitions>(*call.request) ||
         std::holds_alternative<request::RaiseGeneration>(*call.request);
}

std::uint64_t bytes_of(const Call& call) {
  if (const filter::Piece* piece = piece_of(*call.request)) return limits::kib + weight(*piece);
  const KeyBatch* keys = keys_of(*call.request);
  return limits::kib + (keys != nullptr ? keys->hashes.size() * sizeof(filter::KeyHash) : 0);
}

std::optional<Error> damage_met_by(const Request& request, const LoadedShard& shard) {
  if (shard.damaged.empty()) return std::nullopt;
  const auto found = shard.damaged.find(filter_used_by(request).value_or(0));
  if (found == shard.damaged.end()) return std::nullopt;
  // A router that has not heard of its drop must look the name up again (R4).
  if (!shard.state.knows(found->first) || shard.state.partitions().of(found->first).empty())
    return std::nullopt;
  return make_error(ErrorCode::unavailable,
                    "{}; drop or replace this filter, or stop the server and run `bloomery repair`",
                    found->second);
}

}  // namespace

LeaderService::LeaderService(Core& core, const Leader& leader, ShardClient& client)
    : core_(core),
      leader_(leader),
      epoch_(core.record.epoch),
      proposer_(core, leader),
      adder_(core, proposer_),
      intents_(core, proposer_, client),
      timekeeper_(core, leader, proposer_),
      parked_(core.context.memory.count_in(MemoryBudget::Tally::parked)) {}

void LeaderService::on_call(Call call, ReplyTo reply_to) {
  receive({std::move(call), std::move(reply_to), core_.context.awake});
}

void LeaderService::receive(Visit visit) {
  const bool adds = is_add(visit.call);
  if (const std::uint64_t most = core_.context.tuning.backlog_bytes / 2;
      adds && keys_of(*visit.call.request) != nullptr && bytes_of(visit.call) > most) {
    return finish(visit, make_error(ErrorCode::too_large,
                                    "--max-memory lets node {} log {} bytes of hashes at once, and the batch "
                                    "has {}; send smaller batches",
                                    core_.name_of(core_.context.self), most, bytes_of(visit.call)));
  }
  if ((adds && (!parked_adds_.empty() || !has_room(visit.call))) || !leader_.serves(core_)) {
    return park(adds ? parked_adds_ : parked_reads_, std::move(visit));
  }
  serve(visit);
}

void LeaderService::on_tick() {
  proposer_.on_tick();
  for (auto* queue : {&parked_reads_, &parked_adds_, &parked_cold_}) {
    while (!queue->empty() && core_.context.since(queue->front().arrived) >= longest_parking) {
      Visit visit = unpark(*queue);
      const bool lacks_memory = queue == &parked_adds_ && leader_.exhausted(core_);
      finish(visit, lacks_memory ? lack_of_space().value_or(response::Busy{}) : response::Busy{});
    }
  }
  arrivals_seen_.reset();
  timekeeper_.on_tick();
}

void LeaderService::resume() {
  if (std::exchange(arrivals_seen_, core_.fetcher.arrivals()) != core_.fetcher.arrivals()) retry_cold();
  while (!parked_reads_.empty() && leader_.serves(core_)) {
    Visit visit = unpark(parked_reads_);
    serve(visit);
  }
  while (!parked_adds_.empty() && has_room(parked_adds_.front().call) && leader_.serves(core_)) {
    Visit visit = unpark(parked_adds_);
    serve(visit);
  }
  if (!core_.state().catalog().unfinished().empty() && leader_.serves(core_)) intents_.advance();
  timekeeper_.advance();
}

void LeaderService::retry_cold() {
  for (std::size_t left = parked_cold_.size(); left > 0; --left) receive(unpark(parked_cold_));
}

void LeaderService::close() {
  closed_ = true;
  proposer_.abandon();
  for (auto& [serial, visit] : std::exchange(listing_, {})) {
    reply(std::move(visit.reply_to), visit.call.id, response::NotLeader{core_.record});
  }
  for (auto* queue : {&parked_reads_, &parked_adds_, &parked_cold_}) {
    while (!queue->empty()) {
      Visit visit = unpark(*queue);
      reply(std::move(visit.reply_to), visit.call.id, response::NotLeader{core_.record});
    }
  }
}

bool LeaderService::has_room(const Call& call) const {
  return (Backlog::has_room(core_, bytes_of(call)) && !leader_.exhausted(core_)) || leader_.shortage(core_);
}

void LeaderService::serve(Visit& visit) {
  if (auto refusal = refusal_after_loss(core_, *visit.call.request))
    return finish(visit, *std::move(refusal));
  if (std::optional<Error> refusal = out_of_reach(core_, *visit.call.request))
    return finish(visit, *std::move(refusal));
  if (const CacheKeys lacking = core_.state().lacks(*visit.call.request);
      !lacking.empty() && !is_only_logged(visit.call)) {
    core_.fetcher.want(core_.context, lacking);
    return park(parked_cold_, std::move(visit));
  }
  if (std::optional<Error> damage = damage_met_by(*visit.call.request, core_.data()))
    return finish(visit, *std::move(damage));
  std::optional<Response> response =
      std::visit([&](const auto& request) { return this->handle(request, visit); }, *visit.call.request);
  if (response) finish(visit, *std::move(response));
}

void LeaderService::finish(Visit& visit, Response&& response) {
  // The process may have been paused while it read (R10).
  if (!leader_.serves(core_)) response = response::Busy{};
  reply(std::move(visit.reply_to), visit.call.id, std::move(response));
}

void LeaderService::park(std::deque<Visit>& queue, Visit visit) {
  // A shard always has room for a few small calls, whatever waits for the others.
  const std::uint64_t own = parked_.bytes() + bytes_of(visit.call);
  const std::uint64_t all = core_.context.memory.total(MemoryBudget::Tally::parked);
  if (parked_.bytes() >= parking_bytes ||
      (own > own_parking_bytes && all >= core_.context.tuning.backlog_bytes))
    return reply(std::move(visit.reply_to), visit.call.id, response::Busy{});
  parked_.set(own);
  queue.push_back(std::move(visit));
}

LeaderService::Visit LeaderService::unpark(std::deque<Visit>& queue) {
  Visit visit = std::move(queue.front());
  queue.pop_front();
  parked_.set(parked_.bytes() - bytes_of(visit.call));
  return visit;
}

void LeaderService::reply(ReplyTo&& reply_to, std::uint64_t id, Response&& response) {
  const bool knows_time = !closed_ && !std::holds_alternative<response::Busy>(response);
  core_.context.out.replies.emplace_back(
      std::move(reply_to),
      Reply{id, knows_time ? std::optional{leader_.time(core_)} : std::nullopt, std::move(response)});
}

Proposer::Then LeaderService::reply_later(Visit& visit) {
  return [this, reply_to = std::move(visit.reply_to), id = visit.call.id](Response response) mutable {
    reply(std::move(reply_to), id, std::move(response));
  };
}

std::optional<Response> LeaderService::handle(const request::Ping& /*ping*/, Visit& /*visit*/) {
  return response::Success{};
}

std::optional<Response> LeaderService::handle(const request::Check& check, Visit& /*visit*/) {
  return core_.state().check(check.keys);
}

std::optional<Response> LeaderService::handle(const request::Add& add, Visit& visit) {
  if (!core_.state().holds(add.keys)) return response::NoPartition{};
  if (visit.call.ticket.deadline <= leader_.time(core_)) return response::Expired{};
  if (auto refusal = lack_of_space()) return refusal;
  adder_.add({visit.call.ticket, {visit.call.request, &add.keys}}, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Remove& remove, Visit& visit) {
  if (!core_.state().holds(remove.keys)) return response::NoPartition{};
  if (auto refusal = lack_of_space()) return refusal;
  proposer_.propose(command::Remove{visit.call.ticket, {visit.call.request, &remove.keys}},
                    reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::GaugePiece& gauge, Visit& /*visit*/) {
  return core_.state().gauge(gauge.load);
}

std::optional<Response> LeaderService::handle(const request::UnitePiece& unite, Visit& visit) {
  if (auto obstacle = core_.state().obstacle_to_merge(unite.load)) return obstacle;
  if (auto refusal = lack_of_space()) return refusal;
  const std::uint64_t bytes = core_.state().bytes_to_load(unite.load).value();
  proposer_.propose_with_memory(command::Unite{visit.call.ticket, unite.load}, bytes,
                                extent_of(core_, {unite.load.filter.id, unite.load.piece.partition}, bytes),
                                reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Measure& measure, Visit& /*visit*/) {
  return core_.state().measure(measure.filter);
}

std::optional<Response> LeaderService::handle(const request::MakePartitions& make, Visit& visit) {
  const std::uint64_t bytes = core_.state().partitions().bytes_to_make(make.descriptor);
  if (bytes == 0) return response::Success{};
  if (auto refusal = lack_of_space()) return refusal;
  proposer_.propose_with_memory(make, bytes, Extent::of(make.descriptor), reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::RemovePartitions& remove, Visit& visit) {
  proposer_.propose(remove, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Digest& digest, Visit& visit) {
  proposer_.propose(digest, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Inspect& /*inspect*/, Visit& /*visit*/) {
  INVARIANT(!"the host answers this itself");
}

std::optional<Response> LeaderService::handle(const request::ReadPiece& read, Visit& /*visit*/) {
  Response response = core_.state().read(read);
  if (auto* cut = std::get_if<filter::Cut>(&response)) {
    if (const auto due = core_.state().partitions().find({read.filter.id, read.partition})->rotation_due()) {
      cut->piece.rotates_in =
          std::max(std::chrono::ceil<std::chrono::milliseconds>(*due - leader_.time(core_)), 1ms);
    }
  }
  return response;
}

std::optional<Response> LeaderService::handle(const request::LoadPiece& load, Visit& visit) {
  const std::optional<std::uint64_t> bytes = core_.state().bytes_to_load(load);
  if (!bytes) return response::NoPartition{};
  if (auto refusal = lack_of_space()) return refusal;
  proposer_.propose_with_memory(
      load, *bytes, extent_of(core_, {load.filter.id, load.piece.partition}, *bytes), reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::RaiseGeneration& raise, Visit& visit) {
  proposer_.propose(raise, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::lack_of_space() const {
  if (const std::optional<DiskShortage> shortage = leader_.shortage(core_)) {
    if (leader_.majority_has_space(core_)) return response::Busy{};
    return make_error(ErrorCode::out_of_disk,
                      "writes need {} bytes of disk space and {} are free; free some space", shortage->needed,
                      shortage->free);
  }
  if (leader_.exhausted(core_)) {
    return make_error(
        ErrorCode::overloaded,
        "recent writes and their replies fill --max-memory; send larger batches, or try again soon");
  }
  return std::nullopt;
}

}  // namespace bloomery::node
