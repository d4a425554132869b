#pragma once

#include "common/protocol/ops/drop.hpp"

// How a filter that gets no adds is dropped (R27).
namespace bloomery::command {

// What the home shard's leader found of filters whose `idle_due` has come. The verdicts are in the entry
// since a replay may find a partition ahead of the log, and could not come to them again (R7).
struct ReviewIdle {
  struct Verdict {
    std::string name;
    FilterId filter = 0;
    ShardTime due{};  // it is void if the filter has another by now

    // 0 if the filter is idle. For one that lies only in this shard that is final: no earlier entry adds to
    // it.
    ShardTime next_due{};
  };

  std::vector<Verdict> verdicts;

  static bool valid() { return true; }
  void needs(auto& need) const {
    for (const Verdict& verdict : verdicts)
      verdict.next_due == ShardTime{} ? need.name_to_drop(verdict.name) : need.name(verdict.name);
  }

  Response apply(auto& shard) const {
    for (const Verdict& verdict : verdicts) {
      auto entry = shard.catalog().entry(verdict.name);
      if (!entry || entry->descriptor.id != verdict.filter || entry->idle_due() != verdict.due) continue;
      if (verdict.next_due != ShardTime{}) {
        entry->descriptor.idle_due = verdict.next_due;
        shard.catalog().put(*entry);
      } else if (entry->descriptor.lies_only_in(shard.shard())) {
        request::Drop{verdict.name}.apply(shard, {});
      } else {
        begin_intent(shard, entry->descriptor, {.step = Step::sealing});
      }
    }
    return response::Success{};
  }
};

}  // namespace bloomery::command

namespace bloomery::request {

// From the home shard to those of the partitions. Seals each that has had no add for `idle`, and fails if
// there is another. With no `idle` it unseals them.
struct SealIdle {
  FilterId filter = 0;
  std::optional<Duration> idle;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return !idle || *idle > Duration{}; }
  void needs(auto& need) const { need.filter(filter, Use::when_applied); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    // Neither may a late seal outlast its undoing, nor a late undoing open the next seal.
    if (auto refusal = shard.fences().check(home, stamp)) return *std::move(refusal);
    shard.fences().raise(home, stamp);
    bool active = false;
    for (const auto& [id, partition] : shard.partitions().of(filter)) {
      const Handover before = partition.handover();
      if (before.retired) continue;
      const bool is_idle = idle && shard.time() - partition.last_add.time >= *idle;
      active |= idle && (!is_idle || before.lower_half != 0);
      if (before.lower_half != 0 || before.sealed == is_idle) continue;
      shard.partitions().alter(id, shard.applied().index,
                               [is_idle](auto& held) { held.set_handover({.sealed = is_idle}); });
    }
    if (active) return Error{ErrorCode::precondition_failed, "the filter has just had an add"};
    return Reply{};
  }
};

}  // namespace bloomery::request
