#pragma once

#include "common/protocol/catalog_write.hpp"

namespace bloomery::request {

// Gives one filter or none. Fails with `filling` for a name that is half loaded (R28).
struct Lookup {
  std::string name;

  using Reply = response::Filters;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    const auto entry = leader.shard().catalog().entry(name);
    if (entry && entry->in_flux()) return response::Busy{};
    if (entry && entry->is_half_loaded()) return still_filling(entry->descriptor);
    if (!entry || entry->visible() == nullptr) return Reply{};
    const Descriptor& filter = *entry->visible();
    // Its drop is due, and whoever has just ended its rebuild must not find it.
    if (!entry->intent && filter.lives_by_lease() && !filter.is_rebuilding()) return response::Busy{};
    return Reply{{departing(filter, leader.now())}};
  }
};

}  // namespace bloomery::request
