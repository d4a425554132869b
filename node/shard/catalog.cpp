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

// The time that was left when the descriptor set out is counted from its arrival, which errs on the late
// side.
Descriptor arrived(Descriptor filter, ShardTime now) {
  if (filter.expiry) filter.expiry->as_of = now;
  return filter;
}

}  // namespace

Catalog::Catalog(Listings listings, ReplyMemory replies, ColdListings cold)
    : listings_(std::move(listings)), replies_(std::move(replies)), cold_(cold) {
  for (const auto& named : listings_) index(named);
}

const Listing* Catalog::listing_of(const std::string& name) const {
  const auto found = listings_.find(name);
  if (found != listings_.end()) return &found->second;
  INVARIANT(knows(name));
  return nullptr;
}

const Descriptor* Catalog::find(const std::string& name) const {
  const Listing* listing = listing_of(name);
  return listing == nullptr ? nullptr : visible_filter(*listing);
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

response::Names Catalog::scan(const request::Scan& scan) const {
  const auto hidden = std::ranges::count_if(unfinished_, [this](const auto& name) { return !find(name); });
  response::Names found{.filters = size() - static_cast<std::size_t>(hidden)};
  std::optional<std::uint64_t> last_rank;
  for (auto next = by_rank_.lower_bound({scan.from, {}});
       next != by_rank_.end() && (found.names.size() < scan.limit || next->first.first == last_rank);
       ++next) {
    std::string name{next->first.second};
    if (find(name) == nullptr) continue;
    found.names.push_back(std::move(name));
    last_rank = next->first.first;
  }
  return found;
}

Response Catalog::look_up(const std::string& name, ShardTime now) const {
  if (in_flux(name)) return response::Busy{};
  std::optional<Descriptor> filter = copy_of(name);
  if (!filter) return response::Filters{};
  if (std::optional<Expiry>& expiry = filter->expiry) expiry = Expiry{expiry->at, expiry->due() - now, now};
  return response::Filters{{*std::move(filter)}};
}

bool Catalog::has_expired(const std::string& name, ShardTime now) const {
  const Descriptor* filter = find(name);
  return filter != nullptr && intent_of(name) == nullptr && filter->expiry && filter->expiry->due() <= now;
}

const Intent* Catalog::intent_of(const std::string& name) const {
  const Listing* listing = listing_of(name);
  if (listing == nullptr) return nullptr;
  const std::optional<Intent>& intent = listing->intent;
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

Response Catalog::create(const command::Create& create, LogIndex index, ShardTime now) {
  const Descriptor filter = arrived(create.descriptor, now);
  if (filter.goal.partitions > 1) {
    put({filter, Intent{index, Step::making, create.ticket}});
    return response::Busy{};
  }
  put({filter});
  return response::Created{filter, true};
}

Response Catalog::drop(const std::string& name, const Ticket& ticket, LogIndex index, bool local) {
  if (!local) {
    put({listings_.at(name).descriptor, Intent{index, Step::removing, ticket}});
    return response::Busy{};
  }
  erase(name);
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

Response Catalog::replace(const command::Replace& replace, const Claimant& claimant, ShardTime now) {
  const request::Replace& target = replace.target;
  INVARIANT(target.source.has_value());
  Descriptor filter = arrived(*target.source, now);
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

Response Catalog::set_expiry(const request::SetExpiry& set, ShardTime now) {
  Descriptor filter = listings_.at(set.name).descriptor;
  filter.expiry.reset();
  if (set.change.at) filter.expiry = Expiry{*set.change.at, set.left, now};
  put({std::move(filter)});
  return response::Success{};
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
  INVARIANT(knows(name));
  changed_.insert(name);
  erased_.erase(name);
  unused_.erase(name);
  const auto [named, fresh] = listings_.try_emplace(name);
  if (!fresh) unindex(*named);
  named->second = std::move(listing);
  index(*named);
}

void Catalog::erase(const std::string& name) {
  changed_.insert(name);
  erased_.insert(name);
  const auto named = listings_.find(name);
  unindex(*named);
  listings_.erase(named);
}

void Catalog::index(const Listings::value_type& named) {
  const auto& [name, listing] = named;
  by_rank_[{scan_rank(name), name}] = now_;
  if (listing.intent) {
    unfinished_.insert(name);
  } else if (listing.descriptor.expiry) {
    expiries_.emplace(listing.descriptor.expiry->due(), name);
  }
}

void Catalog::unindex(const Listings::value_type& named) {
  const auto& [name, listing] = named;
  by_rank_.erase({scan_rank(name), name});
  unfinished_.erase(name);
  if (listing.descriptor.expiry) expiries_.erase({listing.descriptor.expiry->due(), name});
}

}  // namespace bloomery::node
