#pragma once

#include "common/protocol/catalog_write.hpp"

namespace bloomery::request {

// For a write to the filter that the name leads to.
Outcome precheck_change(const auto& shard, const Ticket& ticket, const std::string& name,
                        const std::optional<std::vector<FilterId>>& only_ids, ShardTime now) {
  if (Outcome known = precheck_write(shard, ticket, name, now)) return known;
  const std::optional<Descriptor> existing = shard.catalog().find(name);
  if (!existing) return no_such_filter(name);
  return id_mismatch(name, existing, only_ids);
}

// It also cancels a load of chunks. Fails with filter_not_found or precondition_failed.
struct Drop {
  std::string name;
  std::optional<std::vector<FilterId>> only_ids;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name_to_drop(name); }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    const auto entry = shard.catalog().entry(name);
    if (!entry || !entry->takes_chunks()) return precheck_change(shard, ticket, name, only_ids, now);
    if (Outcome known = shard.catalog_replies().recall(ticket, now)) return known;
    return id_mismatch(name, entry->descriptor, only_ids);
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    const auto entry = shard.catalog().entry(name).value();
    const Descriptor& filter = entry.descriptor;
    if (entry.takes_chunks() || !filter.lies_only_in(shard.shard())) {
      return begin_intent(shard, filter, {.step = Step::removing, .ticket = ticket});
    }
    shard.partitions().remove(filter.id);
    shard.catalog().erase(name);
    return Reply{};
  }
};

}  // namespace bloomery::request
