#pragma once

#include "common/protocol/catalog_write.hpp"

namespace bloomery::request {

// To the home shard of `name`, which has the home of `from` carry out the others.
struct Replace {
  std::string name;
  std::string from;
  std::optional<Descriptor> source;  // what `from` led to a moment ago
  std::optional<std::vector<FilterId>> only_ids;
  bool only_if_free = false;
  RebuildId rebuild = 0;  // that this commits; `from` is then its successor
  std::string keep_as;    // a free name for the outgoing filter, or empty

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool valid() const {
    return std::max(name.size(), keep_as.size()) <= limits::name_bytes && keep_as != name && !from.empty() &&
           from != name && (!source || source->valid());
  }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = precheck_write(shard, ticket, name, now)) return known;
    if (!source) return no_such_filter(from);
    if (rebuild != 0) {
      if (auto over = rebuild_is_over(name, shard.catalog().find(name), rebuild)) return *std::move(over);
    }
    if (only_if_free && shard.catalog().find(name)) {
      return make_error(ErrorCode::filter_exists, "the filter \"{}\" exists, and was not to be overwritten",
                        name);
    }
    return id_mismatch(name, shard.catalog().find(name), only_ids);
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    Intent intent{.step = Step::locking,
                  .ticket = ticket,
                  .outgoing = shard.catalog().find(name),
                  .from = from,
                  .owner = {shard.shard(), shard.applied().index}};
    Descriptor incoming = renamed(arrived(source.value(), shard.time()), name);
    if (rebuild != 0) {
      const Descriptor& rebuilt = intent.outgoing.value();
      incoming.expiry = rebuilt.expiry;
      incoming.created_at = rebuilt.created_at;
      if (incoming.idle_seconds == 0) incoming.idle_seconds = rebuilt.idle_seconds;
      incoming.count_idle_from(shard.time());
    }
    if (intent.outgoing && !keep_as.empty())
      intent.kept = renamed(departing(*intent.outgoing, shard.time()), keep_as);
    return begin_intent(shard, incoming, std::move(intent));
  }

  // A rebuild belongs to a name.
  [[nodiscard]] static Descriptor renamed(Descriptor filter, const std::string& new_name) {
    filter.name = new_name;
    ++filter.generation;
    filter.rebuild.reset();
    return filter;
  }
};

// Locks the name, and raises its filter's generation by one.
struct LockName {
  std::string name;
  FilterRef filter;
  LockOwner owner;
  LogPosition stamp;
  std::optional<UnixTime> expires_at;  // that the owner has copied
  std::uint64_t map_version = 0;       // likewise
  bool only_loaded = false;            // likewise
  std::uint32_t idle_seconds = 0;      // likewise, unless it is a successor, whose own cannot change

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    if (Outcome known = precheck(leader.shard())) return known;
    return leader.propose(*this);
  }

  [[nodiscard]] Outcome precheck(const auto& shard) const {
    const std::optional<Intent> intent = shard.catalog().intent(name);
    if (intent && intent->owner == owner)
      return intent->step == Step::lent ? Response{Reply{}} : response::Busy{};
    const std::optional<Descriptor> existing = shard.catalog().find(name);
    if (!existing) return no_such_filter(name);
    if (existing->rebuild && is_hidden(name)) {
      if (auto over = rebuild_is_over(name, existing, existing->rebuild->id)) return *std::move(over);
    }
    if (!intent && existing->id == filter.id && existing->generation == filter.generation &&
        existing->expires_at() == expires_at && existing->map_version() == map_version &&
        existing->only_loaded == only_loaded && (is_hidden(name) || existing->idle_seconds == idle_seconds)) {
      return std::nullopt;
    }
    // Waiting would deadlock two replaces that want each other's names.
    return make_error(ErrorCode::overloaded, "another request is changing \"{}\"; try again", name);
  }

  Response apply(auto& shard) const {
    if (Outcome known = precheck(shard)) return *std::move(known);
    if (auto refusal = shard.fences().check(owner.home, stamp)) return *std::move(refusal);
    Descriptor leaving = shard.catalog().find(name).value();
    ++leaving.generation;
    return begin_intent(shard, leaving, {.step = Step::leaving, .owner = owner});
  }
};

// Locks a free name for the filter that a replace takes off its own.
struct ReserveName {
  Descriptor descriptor;
  LockOwner owner;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, refused_in_loss};

  [[nodiscard]] bool valid() const { return descriptor.valid(); }
  void needs(auto& need) const { need.name(descriptor.name); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    const auto entry = shard.catalog().entry(descriptor.name);
    if (entry && entry->intent && entry->intent->owner == owner) return Reply{};
    if (auto refusal = shard.fences().check(owner.home, stamp)) return *std::move(refusal);
    if (entry) {
      return make_error(ErrorCode::filter_exists,
                        "the filter \"{}\" exists; drop it, or give keep_as a free name", descriptor.name);
    }
    begin_intent(shard, arrived(descriptor, shard.time()), {.step = Step::reserved, .owner = owner});
    return Reply{};
  }
};

// Also from a recovery, if the owner was lost (R20).
struct UnlockName {
  std::string name;
  bool taken = false;  // the filters have moved: a source's name is erased, and a reserved one is not
  LockOwner owner;
  LogPosition stamp;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, internal_write, idempotent, small, allowed_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const { return leader.propose(*this); }

  Response apply(auto& shard) const {
    shard.fences().raise(owner.home, stamp);
    const auto entry = shard.catalog().entry(name);
    if (!entry || !entry->intent || entry->intent->owner != owner) return Reply{};
    const bool reserved = entry->intent->step == Step::reserved;
    if (!reserved && entry->intent->step != Step::lent) return response::Busy{};
    taken != reserved ? shard.catalog().erase(name) : shard.catalog().put({entry->descriptor});
    return Reply{};
  }
};

}  // namespace bloomery::request
