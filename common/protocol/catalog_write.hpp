#pragma once

#include "common/protocol/intent.hpp"
#include "common/protocol/operation.hpp"

namespace bloomery {

// The logged form of a client's change to the catalog. Op::precheck(shard, ticket, now) gives the response if
// nothing would change, and else Op::apply(shard, ticket) runs, and its response is remembered.
template <class Op>
struct CatalogWrite {
  static_assert(Op::traits.needs_ticket(), "this logged form is for an operation with a ticket");

  Ticket ticket;
  Op request;

  [[nodiscard]] bool valid() const { return request.valid(); }
  void needs(auto& need) const { request.needs(need); }

  Response apply(auto& shard) const {
    if (Outcome known = request.precheck(shard, ticket, shard.time())) return *std::move(known);
    return shard.catalog_replies().remember(ticket, request.apply(shard, ticket));
  }
};

template <class Op>
Outcome propose_unless_known(auto& leader, const Op& request) {
  if (Outcome known = request.precheck(leader.shard(), leader.ticket(), leader.now())) return known;
  return leader.propose(CatalogWrite<Op>{leader.ticket(), request});
}

// What a write gets while the name is locked.
Outcome while_locked(const auto& shard, const std::string& name) {
  const std::optional<Intent> intent = shard.catalog().intent(name);
  if (!intent) return std::nullopt;
  if (intent->step != Step::loading) return response::Busy{};
  // It may take hours. This attempt's twin may yet take effect, hence `unavailable`.
  if (intent->chunks)
    return Error{ErrorCode::unavailable,
                 still_filling(shard.catalog().entry(name).value().descriptor).message};
  return make_error(ErrorCode::unavailable, "an import into \"{}\" is under way; try again when it has ended",
                    name);
}

// That, or the reply to a repeat, or the refusal of a write that is late.
Outcome precheck_write(const auto& shard, const Ticket& ticket, const std::string& name, ShardTime now) {
  if (Outcome known = shard.catalog_replies().recall(ticket, now)) return known;
  return while_locked(shard, name);
}

// Locks the filter's name. The caller is Busy until the intent has ended, and then a repeat gets its reply.
Response begin_intent(auto& shard, const Descriptor& filter, Intent intent) {
  intent.index = shard.applied().index;
  shard.catalog().put({filter, std::move(intent)});
  return response::Busy{};
}

inline Error no_such_filter(const std::string& name) {
  return make_error(ErrorCode::filter_not_found, "there is no filter \"{}\"", name);
}

inline Outcome id_mismatch(const std::string& name, const std::optional<Descriptor>& existing,
                           const std::optional<std::vector<FilterId>>& only_ids) {
  if (!only_ids) return std::nullopt;
  if (!existing) {
    return make_error(ErrorCode::precondition_failed, "there is no filter \"{}\" for If-Match to match",
                      name);
  }
  if (std::ranges::count(*only_ids, existing->id) > 0) return std::nullopt;
  return make_error(ErrorCode::precondition_failed, "filter \"{}\" has the id {:016x}, which If-Match lacks",
                    name, existing->id);
}

// One that is restored keeps the time that it has.
Descriptor dated(Descriptor filter, const auto& shard) {
  if (!filter.created_at && shard.wall_time() != UnixTime{}) filter.created_at = shard.wall_time();
  return filter;
}

// With the time that it has left, which another shard can go on from.
inline Descriptor departing(Descriptor filter, ShardTime now) {
  if (std::optional<Expiry>& expiry = filter.expiry) expiry = Expiry{expiry->at, expiry->due() - now, now};
  for (Split& split : filter.splits) split.recall_until = std::max(split.recall_until - now, ShardTime{});
  return filter;
}

// The time that was left when the descriptor set out is counted from its arrival, which errs on the late
// side. So does its idle time, which begins anew.
inline Descriptor arrived(Descriptor filter, ShardTime now) {
  if (filter.expiry) filter.expiry->as_of = now;
  filter.count_idle_from(now);
  if (filter.rebuild) filter.rebuild->lease_end = now + rebuild_lease;
  for (Split& split : filter.splits)
    split.recall_until += split.recall_until > ShardTime{} ? now : ShardTime{};
  return filter;
}

}  // namespace bloomery
