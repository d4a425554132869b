#include "node/serving/proposer.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "common/wire/codec.hpp"
#include "node/serving/admission.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {

void Proposer::propose(Command command, Then then) {
  proposals_.push_back({leader_.propose(payload_of(std::move(command)), {}), std::move(then)});
  shard_.backlog.update();
}

void Proposer::propose_with_memory(Command command, std::uint64_t bytes, const Extent& filter,
                                   Duration patience, Then then) {
  if (bytes == 0) return propose(std::move(command), std::move(then));
  const Reservation memory{shard_.context.random_id(), bytes};
  if (std::optional<Error> refusal = too_large_to_make(shard_, filter)) return then(*std::move(refusal));
  ask(reserving_[memory.id] = {
          std::move(command), memory, filter, std::move(then), {}, shard_.context.time.awake() + patience});
  propose_if_granted(memory.id);
}

void Proposer::on_applied(LogIndex index, Response response) {
  if (proposals_.empty() || proposals_.front().index != index) return;
  const Then then = std::move(proposals_.front().then);
  proposals_.pop_front();
  then(std::move(response));
}

void Proposer::on_reserved(NodeId from, const message::Reserved& reserved) {
  const auto found = reserving_.find(reserved.id);
  if (found == reserving_.end()) return;
  if (reserved.making_room) {
    found->second.lacks_room = true;
    return;
  }
  if (reserved.only_free) {
    const Reserving& asked = found->second;
    const std::uint64_t needed = asked.filter.bytes_on(from, shard_.id, shard_.context.view->records);
    const Error cause = *reserved.only_free == 0 ? refused_by_system(asked.memory.bytes)
                                                 : out_of_memory(needed, *reserved.only_free);
    return refuse(reserved.id, make_error(cause.code, "on node {}, {}", shard_.replica.group().name_of(from),
                                          cause.message));
  }
  found->second.granted.insert(from);
  propose_if_granted(reserved.id);
}

void Proposer::on_tick() {
  std::vector<std::uint64_t> ids;
  ids.reserve(reserving_.size());
  for (const auto& [id, reserving] : reserving_) ids.push_back(id);
  for (const std::uint64_t id : ids) {
    const Reserving& reserving = reserving_.at(id);
    shard_.state().touch(reserving.command);
    if (reserving.lacks_room && shard_.context.time.awake() >= reserving.give_up_at) {
      refuse(id,
             make_error(
                 ErrorCode::overloaded,
                 "what is in use fills --max-memory, and {} bytes could not be freed in time; try again soon",
                 reserving.memory.bytes));
    } else if (reserving.lacks_room || shard_.context.time.heartbeat_due()) {
      ask(reserving);
      propose_if_granted(id);
    }
  }
}

void Proposer::abandon() {
  for (const Proposal& proposal : std::exchange(proposals_, {}))
    proposal.then(response::NotLeader{shard_.record()});
  for (const auto& [id, reserving] : std::exchange(reserving_, {})) {
    shard_.machine.holds.release(id);
    reserving.then(response::NotLeader{shard_.record()});
  }
}

void Proposer::ask(const Reserving& reserving) {
  for (const NodeId node : leader_.required())
    shard_.replica.group().send(node, message::Reserve{reserving.memory, codec::encode(reserving.filter)});
}

void Proposer::propose_if_granted(std::uint64_t id) {
  Reserving& reserving = reserving_.at(id);
  switch (shard_.machine.holds.hold(reserving.memory)) {
    case MemoryHolds::Outcome::held:
      break;
    case MemoryHolds::Outcome::making_room:
      reserving.lacks_room = true;
      return;
    case MemoryHolds::Outcome::too_large:
      return refuse(id, out_of_memory(reserving.memory.bytes, shard_.context.memory.filter_ceiling()));
    case MemoryHolds::Outcome::refused:
      return refuse(id, refused_by_system(reserving.memory.bytes));
  }
  if (!std::ranges::includes(reserving.granted, leader_.required())) return;
  const LogIndex index = leader_.propose(payload_of(std::move(reserving.command)), reserving.memory);
  proposals_.push_back({index, std::move(reserving.then)});
  reserving_.erase(id);
  shard_.backlog.update();
}

void Proposer::refuse(std::uint64_t id, Error error) {
  const Reserving reserving = std::move(reserving_.extract(id).mapped());
  shard_.machine.holds.release(id);
  for (const NodeId node : leader_.required()) shard_.replica.group().send(node, message::Reserve{{id, 0}});
  reserving.then(std::move(error));
}

}  // namespace bloomery::node
