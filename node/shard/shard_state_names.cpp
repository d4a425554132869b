// The commands that change the catalog. Each answers Busy if it leaves an intent.
#include <utility>

#include "common/base/invariant.hpp"
#include "node/shard/catalog/precheck.hpp"
#include "node/shard/shard_state.hpp"

namespace bloomery::node {

std::optional<Response> ShardState::precheck(const command::Create& create, ShardTime now) const {
  const std::string& name = create.descriptor.name;
  const std::optional<CatalogEntry> entry = catalog().entry(name);
  const Descriptor* existing = entry && !entry->in_flux() ? entry->visible() : nullptr;
  if (existing == nullptr) return precheck_write(*this, create.ticket, name, now);
  return catalog_replies().recall(create.ticket, now).value_or(response::Created{*existing, false});
}

Response ShardState::run(const command::Create& create) {
  if (auto known = precheck(create, time())) return *std::move(known);
  const Descriptor filter = arrived(create.descriptor, time());
  if (filter.goal.partitions > 1) {
    catalog().put({filter, Intent{applied().index, Step::making, create.ticket}});
    return response::Busy{};
  }
  partitions().make(filter, applied().index);
  catalog().put({filter});
  return catalog_replies().remember(create.ticket, response::Created{filter, true});
}

std::optional<Response> ShardState::precheck(const command::Drop& drop, ShardTime now) const {
  const auto& [name, only_ids] = drop.target;
  if (auto response = precheck_write(*this, drop.ticket, name, now)) return response;
  const std::optional<Descriptor> existing = catalog().find(name);
  if (!existing) return no_such_filter(name);
  return id_mismatch(name, existing, only_ids);
}

Response ShardState::run(const command::Drop& drop) {
  if (auto known = precheck(drop, time())) return *std::move(known);
  return catalog_replies().remember(drop.ticket, this->drop(drop.target.name, drop.ticket));
}

Response ShardState::drop(const std::string& name, const Ticket& ticket) {
  const Descriptor filter = catalog().find(name).value();
  if (filter.goal.partitions != 1 || filter.first_shard != shard()) {
    catalog().put({filter, Intent{applied().index, Step::removing, ticket}});
    return response::Busy{};
  }
  partitions().remove(filter.id);
  catalog().erase(name);
  return response::Success{};
}

std::optional<Response> ShardState::precheck(const command::SetExpiry& set, ShardTime now) const {
  const std::string& name = set.target.name;
  if (auto response = precheck_write(*this, set.ticket, name, now)) return response;
  const std::optional<Descriptor> existing = catalog().find(name);
  if (!existing) return no_such_filter(name);
  if (auto refusal = id_mismatch(name, existing, set.target.only_ids)) return refusal;
  if (set.target.change.applies_to(existing->expires_at())) return std::nullopt;
  return make_error(ErrorCode::precondition_failed, "the expiry of \"{}\" does not meet the condition", name);
}

Response ShardState::run(const command::SetExpiry& set) {
  if (auto known = precheck(set, time())) return *std::move(known);
  const request::SetExpiry& target = set.target;
  const bool overdue = target.change.at && target.left <= Duration{};
  if (overdue) return catalog_replies().remember(set.ticket, drop(target.name, set.ticket));
  Descriptor filter = catalog().find(target.name).value();
  filter.expiry.reset();
  if (target.change.at) filter.expiry = Expiry{*target.change.at, target.left, time()};
  catalog().put({std::move(filter)});
  return catalog_replies().remember(set.ticket, response::Success{});
}

Response ShardState::run(const command::Expire& expire) {
  const std::optional<CatalogEntry> entry = catalog().entry(expire.name);
  if (entry && entry->expires().value_or(ShardTime::max()) <= time()) return drop(expire.name, {});
  return response::Success{};
}

Response ShardState::run(const command::Conclude& outcome) {
  conclude(catalog(), catalog_replies(), outcome, applied().index);
  return response::Success{};
}

std::optional<Response> ShardState::precheck(const command::BeginImport& begin, ShardTime now) const {
  const std::string& name = begin.import.descriptor.name;
  if (auto response = precheck_write(*this, begin.ticket, name, now)) return response;
  if (begin.import.overwrite || !catalog().find(name)) return std::nullopt;
  return make_error(ErrorCode::filter_exists,
                    "the filter \"{}\" exists; use another name, or ask to overwrite it", name);
}

Response ShardState::run(const command::BeginImport& begin) {
  if (auto known = precheck(begin, time())) return *std::move(known);
  const Descriptor& filter = begin.import.descriptor;
  catalog().put({filter, Intent{.index = applied().index,
                                .step = Step::staging,
                                .ticket = begin.ticket,
                                .outgoing = catalog().find(filter.name)}});
  return response::Busy{};
}

std::optional<Response> ShardState::precheck(const command::EndImport& end, ShardTime now) const {
  if (auto response = catalog_replies().recall(end.ticket, now)) return response;
  Response status = import_status(catalog(), end.import.name, end.import.filter);
  if (std::holds_alternative<response::Success>(status)) return std::nullopt;
  if (std::holds_alternative<Error>(status) && !end.import.whole) return response::Success{};
  return status;
}

Response ShardState::run(const command::EndImport& end) {
  if (auto known = precheck(end, time())) return *std::move(known);
  const Descriptor filter = catalog().entry(end.import.name).value().descriptor;
  const std::optional<Descriptor> outgoing = catalog().find(filter.name);
  if (end.import.whole && !outgoing) {
    catalog().put({filter});
    return catalog_replies().remember(end.ticket, response::Created{filter, true});
  }
  const Step step = end.import.whole ? Step::switching : Step::removing;
  catalog().put(
      {filter, Intent{.index = applied().index, .step = step, .ticket = end.ticket, .outgoing = outgoing}});
  return response::Busy{};
}

std::optional<Response> ShardState::precheck(const command::Replace& replace, ShardTime now) const {
  const request::Replace& target = replace.target;
  if (auto response = precheck_write(*this, replace.ticket, target.name, now)) return response;
  if (!target.source) return no_such_filter(target.from);
  if (target.only_if_free && catalog().find(target.name)) {
    return make_error(ErrorCode::filter_exists, "the filter \"{}\" exists, and was not to be overwritten",
                      target.name);
  }
  return id_mismatch(target.name, catalog().find(target.name), target.only_ids);
}

Response ShardState::run(const command::Replace& replace) {
  if (auto known = precheck(replace, time())) return *std::move(known);
  const request::Replace& target = replace.target;
  INVARIANT(target.source.has_value());
  Descriptor filter = arrived(*target.source, time());
  filter.name = target.name;
  ++filter.generation;
  catalog().put({filter, Intent{.index = applied().index,
                                .step = Step::claiming,
                                .ticket = replace.ticket,
                                .outgoing = catalog().find(target.name),
                                .from = target.from,
                                .claimant = {shard(), applied().index}}});
  return response::Busy{};
}

std::optional<Response> ShardState::precheck(const request::ClaimName& claim) const {
  const std::optional<Intent> intent = catalog().intent(claim.name);
  if (intent && intent->claimant == claim.claimant) {
    return intent->step == Step::lent ? Response{response::Success{}} : response::Busy{};
  }
  const std::optional<Descriptor> existing = catalog().find(claim.name);
  if (!existing) return no_such_filter(claim.name);
  if (!intent && existing->id == claim.filter.id && existing->generation == claim.filter.generation &&
      existing->expires_at() == claim.expires_at) {
    return std::nullopt;
  }
  // Waiting would deadlock two replaces that want each other's names.
  return make_error(ErrorCode::overloaded, "another request is changing \"{}\"; try again", claim.name);
}

Response ShardState::run(const request::ClaimName& claim) {
  if (auto known = precheck(claim)) return *std::move(known);
  if (auto refusal = fences().check(claim.claimant.home, claim.stamp)) return *std::move(refusal);
  Descriptor filter = catalog().find(claim.name).value();
  ++filter.generation;
  catalog().put(
      {filter, Intent{.index = applied().index, .step = Step::leaving, .claimant = claim.claimant}});
  return response::Busy{};
}

Response ShardState::run(const request::ReleaseName& release) {
  fences().raise(release.claimant.home, release.stamp);
  const std::optional<CatalogEntry> entry = catalog().entry(release.name);
  if (!entry || !entry->intent || entry->intent->claimant != release.claimant) return response::Success{};
  if (entry->intent->step != Step::lent) return response::Busy{};
  if (release.taken) {
    catalog().erase(release.name);
  } else {
    catalog().put({entry->descriptor});
  }
  return response::Success{};
}

// What an accepted loss does to a name (R20).
Response ShardState::run(const request::MarkLost& mark) {
  std::optional<CatalogEntry> entry = catalog().entry(mark.name);
  if (!entry) return response::Success{};
  if (mark.renamed && !entry->intent && entry->descriptor.id == mark.filter) {
    catalog().erase(mark.name);
    return response::Success{};
  }
  const auto stamp = [&mark](Descriptor& filter) {
    if (filter.id == mark.filter) filter.lost_keys_at = mark.at;
  };
  stamp(entry->descriptor);
  if (entry->intent && entry->intent->outgoing) stamp(*entry->intent->outgoing);
  catalog().put(*entry);
  return response::Success{};
}

}  // namespace bloomery::node
