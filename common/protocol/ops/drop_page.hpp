#pragma once

#include "common/protocol/ops/drop.hpp"

namespace bloomery::request {

// Drops the filters of one page of a list, in one entry. It leaves those that are locked or that need other
// shards, since a drop is acknowledged only when it has ended (R5).
struct DropPage {
  std::vector<std::string> names;  // in their order

  static constexpr std::uint32_t most_names = 256;

  using Reply = response::PageDropped;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return names.size() <= most_names; }
  void needs(auto& need) const {
    for (const std::string& name : names) need.name_to_drop(name);
  }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] static Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) {
    return shard.catalog_replies().recall(ticket, now);
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    Reply reply;
    for (const std::string& name : names) {
      const auto entry = shard.catalog().entry(name);
      if (!entry) continue;
      if (entry->intent || !entry->descriptor.lies_only_in(shard.shard())) {
        reply.left.push_back(name);
      } else {
        Drop{name}.apply(shard, ticket);
        ++reply.count;
      }
    }
    if (names.size() == most_names) reply.next = names.back();
    return reply;
  }
};

}  // namespace bloomery::request
