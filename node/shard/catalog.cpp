#include "node/shard/catalog.hpp"

#include <algorithm>
#include <utility>

#include "common/base/codec.hpp"
#include "common/base/invariant.hpp"

namespace bloomery::node {
namespace {

const Descriptor* visible_filter(const Listing& listing) {
  const std::optional<Intent>& intent = listing.intent;
  if (!intent || intent->step == Step::leaving || intent->step == Step::lent) return &listing.descriptor;
  return intent->outgoing ? &*intent->outgoing : nullptr;
}

Error no_such_filter(const std::string& name) {
  return make_error(ErrorCode::filter_not_found, "there is no filter \"{}\"", name);
}

std::optional<Error> mismatch(const std::string& name, const Descriptor* existing,
                              const std::optional<std::vector<FilterId>>& only_ids) {
  if (!only_ids) return std::nullopt;
  if (existing == nullptr) {
    return make_error(ErrorCode::precondition_failed, "there is no filter \"{}\" for If-Match to match",
                      name);
  }
  if (std::ranges::count(*only_ids, existing->id) > 0) return std::nullopt;
  return make_error(ErrorCode::precondition_failed, "filter \"{}\" has the id {:016x}, which If-Match lacks",
                    name, existing->id);
}

}  // namespace

Catalog::Catalog(Listings listings, ReplyMemory replies)
    : listings_(std::move(listings)), replies_(std::move(replies)) {
  for (const auto& [name, listing] : listings_) {
    if (listing.intent) unfinished_.insert(name);
  }
}

const Descriptor* Catalog::find(const std::string& name) const {
  const auto found = listings_.find(name);
  return found == listings_.end() ? nullptr : visible_filter(found->second);
}

std::vector<Descriptor> Catalog::list(const request::List& page) const {
  std::vector<Descriptor> descriptors;
  auto next =
      page.after < page.prefix ? listings_.lower_bound(page.prefix) : listings_.upper_bound(page.after);
  for (; next != listings_.end() && next->first.starts_with(page.prefix) && descriptors.size() < page.limit;
       ++next) {
    if (const Descriptor* filter = visible_filter(next->second)) descriptors.push_back(*filter);
  }
  return descriptors;
}

const Intent* Catalog::intent_of(const std::string& name) const {
  const auto found = listings_.find(name);
  if (found == listings_.end()) return nullptr;
  const std::optional<Intent>& intent = found->second.intent;
  return intent ? &*intent : nullptr;
}

std::optional<Descriptor> Catalog::copy_of(const std::string& name) const {
  const Descriptor* filter = find(name);
  return filter != nullptr ? std::optional{*filter} : std::nullopt;
}

bool Catalog::in_flux(const std::string& name) const {
  const Intent* intent = intent_of(name);
  return intent != nullptr &&
         (intent->step == Step::switching || intent->step == Step::leaving || intent->step == Step::lent);
}

Response Catalog::import_status(const std::string& name, FilterId filter) const {
  const Intent* intent = intent_of(name);
  if (intent != nullptr && listings_.at(name).descriptor.id == filter) {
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

std::optional<Response> Catalog::foresee(const Ticket& ticket, const std::string& name, ShardTime now) const {
  if (auto response = recall(ticket, now)) return response;
  const Intent* intent = intent_of(name);
  if (intent == nullptr) return std::nullopt;
  if (intent->step != Step::loading) return response::Busy{};
  // It may take hours. This attempt's twin may yet take effect, hence `unavailable`.
  return make_error(ErrorCode::unavailable, "an import into \"{}\" is under way; try again when it has ended",
                    name);
}

std::optional<Response> Catalog::foresee(const command::Create& create, ShardTime now) const {
  const std::string& name = create.descriptor.name;
  const Descriptor* existing = find(name);
  const bool serves = existing != nullptr && !in_flux(name);
  if (auto response = serves ? recall(create.ticket, now) : foresee(create.ticket, name, now))
    return response;
  if (existing != nullptr) return response::Created{*existing, false};
  return std::nullopt;
}

std::optional<Response> Catalog::foresee(const command::Drop& drop, ShardTime now) const {
  const auto& [name, only_ids] = drop.target;
  if (auto response = foresee(drop.ticket, name, now)) return response;
  const Descriptor* existing = find(name);
  if (existing == nullptr) return no_such_filter(name);
  return mismatch(name, existing, only_ids);
}

std::optional<Response> Catalog::foresee(const command::BeginImport& begin, ShardTime now) const {
  const std::string& name = begin.import.descriptor.name;
  if (auto response = foresee(begin.ticket, name, now)) return response;
  if (begin.import.overwrite || find(name) == nullptr) return std::nullopt;
  return make_error(ErrorCode::filter_exists,
                    "the filter \"{}\" exists; use another name, or ask to overwrite it", name);
}

std::optional<Response> Catalog::foresee(const command::EndImport& end, ShardTime now) const {
  if (auto response = recall(end.ticket, now)) return response;
  Response status = import_status(end.import.name, end.import.filter);
  if (std::holds_alternative<response::Success>(status)) return std::nullopt;
  if (std::holds_alternative<Error>(status) && !end.import.whole) return response::Success{};
  return status;
}

std::optional<Response> Catalog::foresee(const command::Replace& replace, ShardTime now) const {
  const request::Replace& target = replace.target;
  if (auto response = foresee(replace.ticket, target.name, now)) return response;
  if (!target.source) return no_such_filter(target.from);
  return mismatch(target.name, find(target.name), target.only_ids);
}

std::optional<Response> Catalog::foresee(const request::ClaimName& claim) const {
  const Intent* intent = intent_of(claim.name);
  if (intent != nullptr && intent->claimant == claim.claimant) {
    return intent->step == Step::lent ? Response{response::Success{}} : response::Busy{};
  }
  const Descriptor* existing = find(claim.name);
  if (existing == nullptr) return no_such_filter(claim.name);
  if (intent == nullptr && existing->id == claim.filter.id &&
      existing->generation == claim.filter.generation) {
    return std::nullopt;
  }
  // Waiting would deadlock two replaces that want each other's names.
  return make_error(ErrorCode::overloaded, "another import or replace is changing \"{}\"; try again",
                    claim.name);
}

Response Catalog::create(const command::Create& create, LogIndex index) {
  if (create.descriptor.goal.partitions > 1) {
    put({create.descriptor, Intent{index, Step::making, create.ticket}});
    return response::Busy{};
  }
  put({create.descriptor});
  return response::Created{create.descriptor, true};
}

Response Catalog::drop(const command::Drop& drop, LogIndex index, bool local) {
  if (!local) {
    put({listings_.at(drop.target.name).descriptor, Intent{index, Step::removing, drop.ticket}});
    return response::Busy{};
  }
  erase(drop.target.name);
  return response::Success{};
}

Response Catalog::begin_import(const command::BeginImport& begin, LogIndex index) {
  const Descriptor& filter = begin.import.descriptor;
  put({filter,
       Intent{
           .index = index, .step = Step::staging, .ticket = begin.ticket, .outgoing = copy_of(filter.name)}});
  return response::Busy{};
}

Response Catalog::end_import(const command::EndImport& end, LogIndex index) {
  const Descriptor filter = listings_.at(end.import.name).descriptor;
  const std::optional<Descriptor> outgoing = copy_of(filter.name);
  if (end.import.whole && !outgoing) {
    put({filter});
    return response::Created{filter, true};
  }
  const Step step = end.import.whole ? Step::switching : Step::removing;
  put({filter, Intent{.index = index, .step = step, .ticket = end.ticket, .outgoing = outgoing}});
  return response::Busy{};
}

Response Catalog::replace(const command::Replace& replace, const Claimant& claimant) {
  const request::Replace& target = replace.target;
  INVARIANT(target.source.has_value());
  Descriptor filter = *target.source;
  filter.name = target.name;
  ++filter.generation;
  put({filter, Intent{.index = claimant.index,
                      .step = Step::claiming,
                      .ticket = replace.ticket,
                      .outgoing = copy_of(target.name),
                      .from = target.from,
                      .claimant = claimant}});
  return response::Busy{};
}

Response Catalog::claim(const request::ClaimName& claim, LogIndex index) {
  Descriptor filter = listings_.at(claim.name).descriptor;
  ++filter.generation;
  put({filter, Intent{.index = index, .step = Step::leaving, .claimant = claim.claimant}});
  return response::Busy{};
}

Response Catalog::release(const request::ReleaseName& release) {
  const Intent* intent = intent_of(release.name);
  if (intent == nullptr || intent->claimant != release.claimant) return response::Success{};
  if (intent->step != Step::lent) return response::Busy{};
  if (release.taken) {
    erase(release.name);
  } else {
    put({listings_.at(release.name).descriptor});
  }
  return response::Success{};
}

void Catalog::conclude(const command::Conclude& outcome, LogIndex index) {
  const Intent* current = intent_of(outcome.name);
  if (current == nullptr || current->index != outcome.intent) return;
  const Descriptor filter = listings_.at(outcome.name).descriptor;
  Intent intent = *current;
  const auto go_on = [&](Step step) {
    intent.index = index;
    intent.step = step;
    intent.failure = outcome.failure;
    put({filter, intent});
  };

  switch (intent.step) {
    case Step::making:
      if (outcome.failure) return go_on(Step::removing);
      [[fallthrough]];
    case Step::switching:
      put({filter});
      return remember(intent.ticket, response::Created{filter, true});
    case Step::staging:
      if (outcome.failure) return go_on(Step::removing);
      remember(intent.ticket, response::Created{filter, true});
      return go_on(Step::loading);
    case Step::loading:
      return go_on(Step::removing);
    case Step::claiming:
      return go_on(outcome.failure ? Step::yielding : Step::switching);
    case Step::leaving:
      return go_on(Step::lent);
    case Step::removing:
    case Step::yielding:
      return give_up(outcome.name, intent);
    case Step::lent:
      return;
  }
}

void Catalog::give_up(const std::string& name, const Intent& intent) {
  if (intent.outgoing) {
    put({*intent.outgoing});
  } else {
    erase(name);
  }
  // What failed may be tried again, so its reply is not kept for long.
  const Ticket ticket{intent.ticket.id, intent.ticket.deadline, intent.ticket.kept && !intent.failure};
  remember(ticket, intent.failure ? Response{*intent.failure} : Response{response::Success{}});
}

void Catalog::remember(const Ticket& ticket, const Response& response) {
  replies_.remember(ticket, codec::encode(response));
}

std::set<std::string> Catalog::take_changed() { return std::exchange(changed_, {}); }

void Catalog::put(Listing listing) {
  const std::string name = listing.descriptor.name;
  if (listing.intent) {
    unfinished_.insert(name);
  } else {
    unfinished_.erase(name);
  }
  changed_.insert(name);
  listings_.insert_or_assign(name, std::move(listing));
}

void Catalog::erase(const std::string& name) {
  unfinished_.erase(name);
  changed_.insert(name);
  listings_.erase(name);
}

}  // namespace bloomery::node
