#include "node/serving/proposer.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "node/serving/memory_limits.hpp"
#include "node/shard/payload.hpp"

namespace bloomery::node {

void Proposer::propose(Command command, Then then) {
  proposals_.push_back({leader_.propose(core_, payload_of(std::move(command)), {}), std::move(then)});
  core_.backlog.weigh(core_);
}

void Proposer::propose_with_memory(Command command, std::uint64_t bytes, const Extent& filter, Then then) {
  if (bytes == 0) return propose(std::move(command), std::move(then));
  const Reservation memory{core_.context.random_id(), bytes};
  if (std::optional<Error> refusal = too_large_to_make(core_, filter)) return then(*std::move(refusal));
  ask(reserving_[memory.id] = {std::move(command), memory, filter, std::move(then), {}, core_.context.awake});
  propose_if_granted(memory.id);
}

void Proposer::on_applied(Replica::Applied applied) {
  if (proposals_.empty() || proposals_.front().index != applied.index) return;
  const Then then = std::move(proposals_.front().then);
  proposals_.pop_front();
  then(std::move(applied.response));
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
    const std::uint64_t needed = asked.filter.bytes_on(from, core_.shard, core_.context.view->records);
    const Error cause = *reserved.only_free == 0 ? refused_by_system(asked.memory.bytes)
                                                 : out_of_memory(needed, *reserved.only_free);
    return refuse(reserved.id, make_error(cause.code, "on node {}, {}", core_.name_of(from), cause.message));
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
    if (reserving.lacks_room && core_.context.since(reserving.asked_at) >= timing::room_wait) {
      refuse(id,
             make_error(
                 ErrorCode::overloaded,
                 "what is in use fills --max-memory, and {} bytes could not be freed in time; try again soon",
                 reserving.memory.bytes));
    } else if (reserving.lacks_room || core_.context.heartbeat_due) {
      ask(reserving);
      propose_if_granted(id);
    }
  }
}

void Proposer::abandon() {
  for (const Proposal& proposal : std::exchange(proposals_, {}))
    proposal.then(response::NotLeader{core_.record});
  for (const auto& [id, reserving] : std::exchange(reserving_, {})) {
    core_.holds.release(id);
    reserving.then(response::NotLeader{core_.record});
  }
}

void Proposer::ask(const Reserving& reserving) {
  for (const NodeId node : leader_.required())
    core_.send(node, message::Reserve{reserving.memory, reserving.filter});
}

void Proposer::propose_if_granted(std::uint64_t id) {
  Reserving& reserving = reserving_.at(id);
  switch (core_.holds.hold(core_.context, reserving.memory)) {
    case MemoryHolds::Outcome::held:
      break;
    case MemoryHolds::Outcome::making_room:
      reserving.lacks_room = true;
      return;
    case MemoryHolds::Outcome::too_large:
      return refuse(id, out_of_memory(reserving.memory.bytes, core_.context.memory.filter_ceiling()));
    case MemoryHolds::Outcome::refused:
      return refuse(id, refused_by_system(reserving.memory.bytes));
  }
  if (!std::ranges::includes(reserving.granted, leader_.required())) return;
  const LogIndex index = leader_.propose(core_, payload_of(std::move(reserving.command)), reserving.memory);
  proposals_.push_back({index, std::move(reserving.then)});
  reserving_.erase(id);
  core_.backlog.weigh(core_);
}

void Proposer::refuse(std::uint64_t id, Error error) {
  const Reserving reserving = std::move(reserving_.extract(id).mapped());
  core_.holds.release(id);
  for (const NodeId node : leader_.required()) core_.send(node, message::Reserve{{id, 0}});
  reserving.then(std::move(error));
}

}  // namespace bloomery::node
