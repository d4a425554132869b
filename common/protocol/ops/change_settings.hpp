#pragma once

#include "common/protocol/ops/drop.hpp"
#include "common/protocol/settings_change.hpp"

namespace bloomery::request {

// Gives the filter as it is then. Fails with filter_not_found or precondition_failed; and a resize with
// invalid_request, rebuilding or out_of_memory.
struct ChangeSettings {
  std::string name;
  SettingsChange change;
  std::optional<std::vector<FilterId>> only_ids;
  std::optional<Resize> resize;  // the leader sets it

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return !resize || resize->valid(); }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    CatalogWrite<ChangeSettings> write{leader.ticket(), {name, change, only_ids}};
    if (Outcome known = write.request.precheck(leader.shard(), write.ticket, leader.now())) return known;
    const Descriptor filter = leader.shard().catalog().find(name).value();
    const Result<std::optional<Resize>> planned = plan_resize(filter, change);
    if (!planned) return planned.error();
    const std::optional<Resize>& next = write.request.resize = *planned;
    if (!next || next->first_layer.bytes() <= filter.first_layer.bytes()) return leader.propose(write);
    // Each rotation will set its own memory aside. This asks only whether the whole could ever fit.
    return leader.propose(write, leader.shard().catalog().entry_bytes, next->stand_in_for(filter));
  }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = precheck_change(shard, ticket, name, only_ids, now)) return known;
    if (!resize) return std::nullopt;
    const Descriptor filter = shard.catalog().find(name).value();
    if (filter.id != resize->from.id || filter.generation != resize->from.generation) return response::Busy{};
    // Its commit would undo the change.
    if (filter.is_rebuilding()) return rebuild_under_way(filter);
    return std::nullopt;
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    Descriptor filter = shard.catalog().find(name).value();
    if (change.idle_seconds && *change.idle_seconds != filter.idle_seconds) {
      filter.idle_seconds = *change.idle_seconds;
      filter.count_idle_from(shard.time());
    }
    if (resize) {
      filter.goal = resize->goal;
      filter.first_layer = resize->first_layer;
      ++filter.generation;
      return begin_intent(shard, filter, {.step = Step::resizing, .ticket = ticket});
    }
    shard.catalog().put({filter});
    return Reply{filter, true};
  }
};

}  // namespace bloomery::request
