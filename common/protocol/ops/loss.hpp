#pragma once

#include "common/protocol/intent.hpp"
#include "common/protocol/ops/list.hpp"

// The steps by which an operator accepts a loss (R20).
namespace bloomery::request {

// The filters in whatever copy the replica has.
struct Inventory {
  List page;
  bool of_leader = false;

  using Reply = response::Inventory;
  static constexpr Traits traits{any_replica, read_only, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& replica) const { return replica.list_copy(*this); }
};

// Answered once the replica that is asked leads with the copy that it has.
struct TakeLead {
  ShardRecord record;  // under which the shard was found to have no current one

  using Reply = response::Report;
  static constexpr Traits traits{any_replica, internal_write, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& replica) const { return replica.take_lead(*this); }
};

// To the home shard.
struct MarkLost {
  std::string name;
  FilterId filter = 0;
  UnixTime at;
  bool renamed = false;  // the filter has another name by now: only erase this one

  // The filter's generation rises to this. If the catalog has gone back, a router may know of splits that it
  // lacks, whose numbers are about to name other spans (R23).
  std::uint32_t generation = 0;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    auto entry = shard.catalog().entry(name);
    if (!entry) return Reply{};
    if (renamed && !entry->intent && entry->descriptor.id == filter) {
      shard.catalog().erase(name);
      return Reply{};
    }
    const auto stamp = [&](Descriptor& marked, bool may_raise) {
      if (marked.id != filter) return;
      marked.lost_keys_at = at;
      marked.count_idle_from(shard.time());  // its last add may be among what was lost
      if (marked.rebuild) marked.rebuild->end(lost_during_rebuild);
      if (may_raise) marked.generation = std::max(marked.generation, generation);
    };
    // Until a replace switches, its two names must agree on the generation.
    const std::optional<Intent>& intent = entry->intent;
    stamp(entry->descriptor, !intent || is_part_of_split(intent->step) || intent->step == Step::switching ||
                                 intent->step == Step::marking || intent->step == Step::sealing ||
                                 intent->step == Step::unsealing || intent->step == Step::resizing);
    if (intent && intent->outgoing) stamp(*entry->intent->outgoing, true);
    if (intent && intent->kept) stamp(*entry->intent->kept, false);
    shard.catalog().put(*entry);
    return Reply{};
  }
};

// The shard takes clients' requests again. Like AcceptLoss, it changes only the shard's EpochHistory.
struct CloseLoss {
  Epoch epoch = 0;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  Outcome serve(auto& leader) const { return leader.propose(*this); }
  static Response apply(auto& /*shard*/) { return response::Success{}; }
};

}  // namespace bloomery::request

namespace bloomery::command {

// Opens an epoch whose leader may lack keys.
struct AcceptLoss {
  static bool valid() { return true; }
  static void needs(auto& /*need*/) {}
  static Response apply(auto& /*shard*/) { return response::Success{}; }
};

}  // namespace bloomery::command
