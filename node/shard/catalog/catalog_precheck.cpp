// What the catalog answers without changing a listing.
#include <algorithm>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"
#include "node/shard/catalog/catalog.hpp"

namespace bloomery::node {
namespace {

Error no_such_filter(const std::string& name) {
  return make_error(ErrorCode::filter_not_found, "there is no filter \"{}\"", name);
}

std::optional<Error> mismatch(const std::string& name, const std::optional<Descriptor>& existing,
                              const std::optional<std::vector<FilterId>>& only_ids) {
  if (!only_ids) return std::nullopt;
  if (!existing) {
    return make_error(ErrorCode::precondition_failed, "there is no filter \"{}\" for If-Match to match",
                      name);
  }
  if (std::ranges::count(*only_ids, existing->id) > 0) return std::nullopt;
  return make_error(ErrorCode::precondition_failed, "filter \"{}\" has the id {:016x}, which If-Match lacks",
                    name, existing->id);
}

}  // namespace

Response Catalog::import_status(const std::string& name, FilterId filter) const {
  const std::optional<Intent> intent = intent_of(name);
  if (intent && listing(name).descriptor.id == filter) {
    return intent->step == Step::loading ? Response{response::Success{}} : response::Busy{};
  }
  return make_error(ErrorCode::unavailable, "the import of \"{}\" was undone, as its router fell silent",
                    name);
}

std::optional<Response> Catalog::recall(const Ticket& ticket, ShardTime now) const {
  if (const std::string* earlier = replies_.find(ticket.id, now)) {
    std::optional<Response> response = codec::decode<Response>(*earlier);
    INVARIANT(response.has_value());
    return response;
  }
  if (ticket.deadline <= now) return response::Expired{};
  return std::nullopt;
}

std::optional<Response> Catalog::precheck(const Ticket& ticket, const std::string& name,
                                          ShardTime now) const {
  if (auto response = recall(ticket, now)) return response;
  const std::optional<Intent> intent = intent_of(name);
  if (!intent) return std::nullopt;
  if (intent->step != Step::loading) return response::Busy{};
  // It may take hours. This attempt's twin may yet take effect, hence `unavailable`.
  return make_error(ErrorCode::unavailable, "an import into \"{}\" is under way; try again when it has ended",
                    name);
}

std::optional<Response> Catalog::precheck(const command::Create& create, ShardTime now) const {
  const std::string& name = create.descriptor.name;
  const std::optional<Descriptor> existing = find(name);
  const bool serves = existing && !in_flux(name);
  if (auto response = serves ? recall(create.ticket, now) : precheck(create.ticket, name, now))
    return response;
  if (existing) return response::Created{*existing, false};
  return std::nullopt;
}

std::optional<Response> Catalog::precheck(const command::Drop& drop, ShardTime now) const {
  const auto& [name, only_ids] = drop.target;
  if (auto response = precheck(drop.ticket, name, now)) return response;
  const std::optional<Descriptor> existing = find(name);
  if (!existing) return no_such_filter(name);
  return mismatch(name, existing, only_ids);
}

std::optional<Response> Catalog::precheck(const command::BeginImport& begin, ShardTime now) const {
  const std::string& name = begin.import.descriptor.name;
  if (auto response = precheck(begin.ticket, name, now)) return response;
  if (begin.import.overwrite || !find(name)) return std::nullopt;
  return make_error(ErrorCode::filter_exists,
                    "the filter \"{}\" exists; use another name, or ask to overwrite it", name);
}

std::optional<Response> Catalog::precheck(const command::EndImport& end, ShardTime now) const {
  if (auto response = recall(end.ticket, now)) return response;
  Response status = import_status(end.import.name, end.import.filter);
  if (std::holds_alternative<response::Success>(status)) return std::nullopt;
  if (std::holds_alternative<Error>(status) && !end.import.whole) return response::Success{};
  return status;
}

std::optional<Response> Catalog::precheck(const command::Replace& replace, ShardTime now) const {
  const request::Replace& target = replace.target;
  if (auto response = precheck(replace.ticket, target.name, now)) return response;
  if (!target.source) return no_such_filter(target.from);
  if (target.only_if_free && find(target.name)) {
    return make_error(ErrorCode::filter_exists, "the filter \"{}\" exists, and was not to be overwritten",
                      target.name);
  }
  return mismatch(target.name, find(target.name), target.only_ids);
}

std::optional<Response> Catalog::precheck(const command::SetExpiry& set, ShardTime now) const {
  const std::string& name = set.target.name;
  if (auto response = precheck(set.ticket, name, now)) return response;
  const std::optional<Descriptor> existing = find(name);
  if (!existing) return no_such_filter(name);
  if (auto refusal = mismatch(name, existing, set.target.only_ids)) return refusal;
  if (set.target.change.applies_to(existing->expires_at())) return std::nullopt;
  return make_error(ErrorCode::precondition_failed, "the expiry of \"{}\" does not meet the condition", name);
}

std::optional<Response> Catalog::precheck(const request::ClaimName& claim) const {
  const std::optional<Intent> intent = intent_of(claim.name);
  if (intent && intent->claimant == claim.claimant) {
    return intent->step == Step::lent ? Response{response::Success{}} : response::Busy{};
  }
  const std::optional<Descriptor> existing = find(claim.name);
  if (!existing) return no_such_filter(claim.name);
  if (!intent && existing->id == claim.filter.id && existing->generation == claim.filter.generation &&
      existing->expires_at() == claim.expires_at) {
    return std::nullopt;
  }
  // Waiting would deadlock two replaces that want each other's names.
  return make_error(ErrorCode::overloaded, "another request is changing \"{}\"; try again", claim.name);
}

}  // namespace bloomery::node
