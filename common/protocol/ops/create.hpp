#pragma once

#include "common/protocol/catalog_write.hpp"

namespace bloomery::command {

struct Create {
  Ticket ticket;
  Descriptor descriptor;

  [[nodiscard]] bool valid() const { return descriptor.valid() && descriptor.splits.empty(); }
  void needs(auto& need) const {
    need.name(descriptor.name);
    need.filter(descriptor.id, Use::layers);
  }

  [[nodiscard]] Outcome precheck(const auto& shard, ShardTime now) const {
    const auto entry = shard.catalog().entry(descriptor.name);
    const Descriptor* existing = entry && !entry->in_flux() ? entry->visible() : nullptr;
    if (existing == nullptr) return precheck_write(shard, ticket, descriptor.name, now);
    return shard.catalog_replies().recall(ticket, now).value_or(response::Created{*existing, false});
  }

  Response apply(auto& shard) const {
    if (Outcome known = precheck(shard, shard.time())) return *std::move(known);
    const Descriptor filter = arrived(dated(descriptor, shard), shard.time());
    if (filter.goal.partitions > 1)
      return begin_intent(shard, filter, {.step = Step::making, .ticket = ticket});
    shard.partitions().match(filter, false, shard.applied().index);
    shard.catalog().put({filter});
    return shard.catalog_replies().remember(ticket, response::Created{filter, true});
  }
};

}  // namespace bloomery::command

namespace bloomery::request {

struct Create {
  Descriptor descriptor;  // the home shard picks the id

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return descriptor.valid() && descriptor.splits.empty(); }
  void needs(auto& need) const { need.name(descriptor.name); }

  Outcome serve(auto& leader) const {
    command::Create create{leader.ticket(), descriptor};
    if (auto known = create.precheck(leader.shard(), leader.now())) return known;
    leader.place(create.descriptor);
    // Several partitions are made by MakePartitions, which sets their memory aside.
    const std::uint64_t bytes = descriptor.goal.partitions == 1
                                    ? leader.shard().partitions().bytes_of_new(descriptor.first_layer)
                                    : 0;
    return leader.propose(create, leader.shard().catalog().entry_bytes + bytes, create.descriptor);
  }
};

}  // namespace bloomery::request
