#pragma once

#include "common/protocol/ops/drop.hpp"

namespace bloomery::request {

// Fails with filter_not_found or precondition_failed.
struct SetExpiry {
  std::string name;
  ExpiryChange change;
  Duration left{};  // until `change.at`; the filter is dropped at once unless this is positive
  std::optional<std::vector<FilterId>> only_ids;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool overdue() const { return change.at && left <= Duration{}; }
  [[nodiscard]] bool valid() const { return Expiry{.left = left}.valid(); }
  void needs(auto& need) const { overdue() ? need.name_to_drop(name) : need.name(name); }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = precheck_change(shard, ticket, name, only_ids, now)) return known;
    if (change.applies_to(shard.catalog().find(name).value().expires_at())) return std::nullopt;
    return make_error(ErrorCode::precondition_failed, "the expiry of \"{}\" does not meet the condition",
                      name);
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    if (overdue()) return Drop{name}.apply(shard, ticket);
    Descriptor filter = shard.catalog().find(name).value();
    filter.expiry.reset();
    if (change.at) filter.expiry = Expiry{*change.at, left, shard.time()};
    shard.catalog().put({std::move(filter)});
    return Reply{};
  }
};

}  // namespace bloomery::request
