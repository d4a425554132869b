#pragma once

#include "common/protocol/catalog_write.hpp"

// The life of a rebuild (R25). All but the last go to the home shard. A successor is committed by a Replace.
namespace bloomery {

// Those of a replace copy the descriptor, or decide whether a rebuild commits.
bool is_being_replaced(const auto& shard, const std::string& name) {
  const std::optional<Intent> intent = shard.catalog().intent(name);
  return intent && (intent->step == Step::locking || intent->step == Step::switching ||
                    intent->step == Step::leaving || intent->step == Step::lent);
}

// Changes the filter that the name leads to, if that is part of the rebuild. Any intent goes on.
void alter_rebuild(auto& shard, const std::string& name, RebuildId id, auto change) {
  auto entry = shard.catalog().entry(name);
  Descriptor* filter = entry ? entry->visible() : nullptr;
  if (filter == nullptr || !filter->rebuild || filter->rebuild->id != id) return;
  change(*filter->rebuild);
  shard.catalog().put(*entry);
}

}  // namespace bloomery

namespace bloomery::request {

// Once the successor is made. Gives the filter when all its partitions tell routers of the rebuild. A repeat
// may have made a successor of its own, and finds the first attempt's id there.
struct BeginRebuild {
  std::string name;
  FilterId filter = 0;
  RebuildId id = 0;

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const {
    need.name(name);
    need.name(successor_name(id));
  }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = precheck_write(shard, ticket, name, now)) return known;
    const std::optional<Descriptor> existing = shard.catalog().find(name);
    if (existing && existing->is_rebuilding()) return rebuild_under_way(*existing);
    const std::optional<Descriptor> successor = shard.catalog().find(successor_name(id));
    if (existing && existing->id == filter && successor && successor->is_rebuilding()) return std::nullopt;
    return make_error(ErrorCode::overloaded, "another request has just changed \"{}\"; try again", name);
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    Descriptor rebuilt = shard.catalog().find(name).value();
    rebuilt.rebuild = Rebuild{.id = id, .lease_end = shard.time() + rebuild_lease};
    return begin_intent(shard, rebuilt, {.step = Step::marking, .ticket = ticket});
  }
};

// Gives the name of the filter that the loader fills. Fails with not_found.
struct RenewRebuild {
  std::string name;
  RebuildId id = 0;

  using Reply = response::Names;
  static constexpr Traits traits{leader_only, client_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { BeginRebuild{.name = name, .id = id}.needs(need); }

  Outcome serve(auto& leader) const {
    Response status = this->status(leader.shard());
    if (!std::holds_alternative<Reply>(status)) return status;
    const Rebuild rebuild = leader.shard().catalog().find(name).value().rebuild.value();
    if (rebuild.lease_end >= leader.now() + limits::rebuild_silence) return status;
    return leader.propose(*this);
  }

  [[nodiscard]] Response status(const auto& shard) const {
    if (is_being_replaced(shard, name)) return response::Busy{};
    const std::optional<Descriptor> filter = shard.catalog().find(name);
    if (auto over = rebuild_is_over(name, filter, id)) return *std::move(over);
    return Reply{{filter.value().mirrors_adds() ? successor_name(id) : name}};
  }

  Response apply(auto& shard) const {
    Response status = this->status(shard);
    if (!std::holds_alternative<Reply>(status)) return status;
    for (const std::string& part : {name, successor_name(id)}) {
      alter_rebuild(shard, part, id, [&shard](Rebuild& rebuild) {
        if (!rebuild.ended) rebuild.lease_end = shard.time() + rebuild_lease;
      });
    }
    return status;
  }
};

// After any answer but an error of the shard, the rebuild has either committed or never will. Its leases
// end, which drops what it has made. Fails with not_found.
struct EndRebuild {
  std::string name;
  RebuildId id = 0;
  std::string cause;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { BeginRebuild{.name = name, .id = id}.needs(need); }
  Outcome serve(auto& leader) const {
    if (Outcome known = precheck(leader.shard())) return known;
    return leader.propose(*this);
  }

  [[nodiscard]] Outcome precheck(const auto& shard) const {
    if (is_being_replaced(shard, name)) return response::Busy{};
    const std::optional<Descriptor> filter = shard.catalog().find(name);
    if (filter && filter->rebuild && filter->rebuild->id == id) return std::nullopt;
    return rebuild_is_over(name, filter, id);
  }

  Response apply(auto& shard) const {
    if (Outcome known = precheck(shard)) return *std::move(known);
    for (const std::string& part : {name, successor_name(id)})
      alter_rebuild(shard, part, id, [this](Rebuild& rebuild) { rebuild.end(cause); });
    return Reply{};
  }
};

// Lets a filter that was filled in place answer. Also fetches the remembered reply of any commit.
struct CommitFirstBuild {
  std::string name;
  RebuildId id = 0;

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = precheck_write(shard, ticket, name, now)) return known;
    const std::optional<Descriptor> filter = shard.catalog().find(name);
    if (auto over = rebuild_is_over(name, filter, id)) return *std::move(over);
    if (!filter.value().mirrors_adds()) return std::nullopt;
    return make_error(ErrorCode::not_found,
                      "the rebuild {:016x} of \"{}\" has lost its new filter; begin again", id, name);
  }

  Response apply(auto& shard, const Ticket& /*ticket*/) const {
    Descriptor filter = shard.catalog().find(name).value();
    filter.rebuild.reset();
    filter.filling = false;
    filter.count_idle_from(shard.time());
    shard.catalog().put({filter});
    return Reply{filter, true};
  }
};

// Before the first key that does not come from its loader goes to a filter.
struct NoteAdds {
  std::string name;
  FilterId filter = 0;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, client_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const {
    if (Outcome known = precheck(leader.shard())) return known;
    return leader.propose(*this);
  }

  [[nodiscard]] Outcome precheck(const auto& shard) const {
    if (is_being_replaced(shard, name)) return response::Busy{};
    const std::optional<Descriptor> found = shard.catalog().find(name);
    if (!found || found->id != filter || !found->only_loaded) return Reply{};
    return std::nullopt;
  }

  Response apply(auto& shard) const {
    if (Outcome known = precheck(shard)) return *std::move(known);
    auto entry = shard.catalog().entry(name).value();
    entry.visible()->only_loaded = false;
    shard.catalog().put(entry);
    return Reply{};
  }
};

// From the home shard to those of the partitions, whose replies to writes name the rebuild from then on.
struct MarkRebuild {
  FilterId filter = 0;
  RebuildId id = 0;
  ShardId home = 0;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.filter(filter, Use::when_applied); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    if (auto refusal = shard.fences().check(home, stamp)) return *std::move(refusal);
    shard.fences().raise(home, stamp);
    for (const auto& [number, partition] : shard.partitions().of(filter)) {
      if (partition.rebuild() == id) continue;
      shard.partitions().alter(number, shard.applied().index,
                               [this](auto& marked) { marked.set_rebuild(id); });
    }
    return Reply{};
  }
};

}  // namespace bloomery::request
