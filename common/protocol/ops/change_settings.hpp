#pragma once

#include "common/protocol/ops/drop.hpp"

namespace bloomery {

// What is empty stays as it is.
struct SettingsChange {
  std::optional<std::uint32_t> idle_seconds;  // 0 clears it
};

}  // namespace bloomery

namespace bloomery::request {

// Gives the filter as it is then. Fails with filter_not_found or precondition_failed.
struct ChangeSettings {
  std::string name;
  SettingsChange change;
  std::optional<std::vector<FilterId>> only_ids;

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    return Drop{name, only_ids}.precheck(shard, ticket, now);
  }

  Response apply(auto& shard, const Ticket& /*ticket*/) const {
    Descriptor filter = shard.catalog().find(name).value();
    if (change.idle_seconds && *change.idle_seconds != filter.idle_seconds) {
      filter.idle_seconds = *change.idle_seconds;
      filter.count_idle_from(shard.time());
    }
    shard.catalog().put({filter});
    return Reply{filter, true};
  }
};

}  // namespace bloomery::request
