#pragma once

#include "common/protocol/catalog_write.hpp"

// To the home shard. The filter's partitions exist from the first call, and take pieces; its name leads to
// them after the last. An import that is not kept alive for limits::import_silence is undone.
namespace bloomery::request {

// Success while a router may load the filter.
Response import_status(const auto& shard, const std::string& name, FilterId filter) {
  const auto entry = shard.catalog().entry(name);
  if (entry && entry->intent && entry->descriptor.id == filter) {
    return entry->intent->step == Step::loading ? Response{response::Success{}} : response::Busy{};
  }
  return make_error(ErrorCode::unavailable, "the import of \"{}\" was undone, as its router fell silent",
                    name);
}

inline Error name_in_use(const std::string& name) {
  return make_error(ErrorCode::filter_exists,
                    "the filter \"{}\" exists; use another name, or ask to overwrite it", name);
}

struct BeginImport {
  Descriptor descriptor;  // the home shard picks the id
  bool overwrite = false;
  std::optional<ChunkLoad> chunks;  // if it comes so; the descriptor is then `filling`

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  [[nodiscard]] bool valid() const {
    return descriptor.valid() && (!chunks || (chunks->valid() && descriptor.filling && !overwrite));
  }
  void needs(auto& need) const { need.name(descriptor.name); }

  Outcome serve(auto& leader) const {
    if (Outcome known = precheck(leader.shard(), leader.ticket(), leader.now())) return known;
    if (chunks && leader.shard().catalog().unfinished().size() >= limits::shard_loads) {
      return make_error(ErrorCode::overloaded,
                        "the shard of \"{}\" has {} loads under way; finish or delete some, and try again",
                        descriptor.name, limits::shard_loads);
    }
    CatalogWrite<BeginImport> begin{leader.ticket(), *this};
    leader.place(begin.request.descriptor);
    return leader.propose(begin, leader.shard().catalog().entry_bytes, begin.request.descriptor);
  }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = precheck_write(shard, ticket, descriptor.name, now)) return known;
    if (overwrite || !shard.catalog().find(descriptor.name)) return std::nullopt;
    return name_in_use(descriptor.name);
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    return begin_intent(shard, dated(descriptor, shard),
                        {.step = Step::staging,
                         .ticket = ticket,
                         .outgoing = shard.catalog().find(descriptor.name),
                         .chunks = chunks});
  }
};

struct KeepImporting {
  std::string name;
  FilterId filter = 0;

  using Reply = response::Success;
  static constexpr Traits traits{leader_only, read_only, idempotent, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }

  Outcome serve(auto& leader) const {
    Response status = import_status(leader.shard(), name, filter);
    if (std::holds_alternative<Reply>(status)) leader.keep_alive(filter);
    return status;
  }
};

struct EndImport {
  std::string name;
  FilterId filter = 0;
  bool whole = false;  // if not, the reply is Success, once nothing is left of the import

  using Reply = response::Created;
  static constexpr Traits traits{leader_only, client_write, ticketed, small, refused_in_loss};

  static bool valid() { return true; }
  void needs(auto& need) const { need.name(name); }
  Outcome serve(auto& leader) const { return propose_unless_known(leader, *this); }

  [[nodiscard]] Outcome precheck(const auto& shard, const Ticket& ticket, ShardTime now) const {
    if (Outcome known = shard.catalog_replies().recall(ticket, now)) return known;
    Response status = import_status(shard, name, filter);
    if (std::holds_alternative<response::Success>(status)) return std::nullopt;
    if (std::holds_alternative<Error>(status) && !whole) return response::Success{};
    return status;
  }

  Response apply(auto& shard, const Ticket& ticket) const {
    Descriptor imported = shard.catalog().entry(name).value().descriptor;
    imported.count_idle_from(shard.time());
    imported.filling = false;
    const std::optional<Descriptor> outgoing = shard.catalog().find(name);
    // A late copy of a piece would bring back keys that were removed since, so it must be refused (R5).
    constexpr ProtocolVersion refusing_late_pieces = 2;
    const bool raises = whole && shard.version() >= refusing_late_pieces &&
                        imported.goal.kind().can(filter::Capability::remove);
    if (raises) ++imported.generation;
    if (!whole || outgoing || raises) {
      const Step step = whole ? Step::switching : Step::removing;
      return begin_intent(shard, imported, {.step = step, .ticket = ticket, .outgoing = outgoing});
    }
    shard.catalog().put({imported});
    return Reply{imported, true};
  }
};

}  // namespace bloomery::request
