#pragma once

#include "common/protocol/operation.hpp"

namespace bloomery::request {

// Gives one filter or none.
struct Lookup {
  std::string name;

  using Reply = response::Filters;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    const auto entry = leader.shard().catalog().entry(name);
    if (entry && entry->in_flux()) return response::Busy{};
    if (!entry || entry->visible() == nullptr) return Reply{};
    Descriptor filter = *entry->visible();
    // With the time that it has left, which another shard can go on from.
    const ShardTime now = leader.now();
    if (std::optional<Expiry>& expiry = filter.expiry) expiry = Expiry{expiry->at, expiry->due() - now, now};
    for (Split& split : filter.splits) split.recall_until = std::max(split.recall_until - now, ShardTime{});
    return Reply{{std::move(filter)}};
  }
};

}  // namespace bloomery::request
