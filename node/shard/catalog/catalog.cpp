#include "node/shard/catalog/catalog.hpp"

#include <algorithm>
#include <utility>

#include "common/base/invariant.hpp"
#include "common/wire/codec.hpp"

namespace bloomery::node {
namespace {

constexpr std::uint64_t expiry_bytes = 64;  // of its node in the set

std::optional<Descriptor> visible_filter(CatalogEntry listing) {
  std::optional<Intent>& intent = listing.intent;
  if (!intent || intent->step == Step::leaving || intent->step == Step::lent)
    return std::move(listing.descriptor);
  return std::move(intent->outgoing);
}

// A switch cannot fail, and erases the source's name before it ends. So a list shows the incoming filter
// from its start, and never lacks it.
std::optional<Descriptor> listed_filter(CatalogEntry listing) {
  if (listing.intent && listing.intent->step == Step::switching) return std::move(listing.descriptor);
  return visible_filter(std::move(listing));
}

// The time that was left when the descriptor set out is counted from its arrival, which errs on the late
// side.
Descriptor arrived(Descriptor filter, ShardTime now) {
  if (filter.expiry) filter.expiry->as_of = now;
  return filter;
}

}  // namespace

Catalog::Catalog(CatalogTable listings, ReplyMemory replies, ColdEntries cold)
    : listings_(std::move(listings)), replies_(std::move(replies)), cold_(cold) {
  for (const CatalogTable::Row& row : listings_.by_name()) index(row, row.listing());
}

std::uint64_t Catalog::bytes() const {
  return listings_.bytes() + expiries_.size() * expiry_bytes + replies_.bytes();
}

std::optional<CatalogEntry> Catalog::catalog_entry_of(const std::string& name) const {
  if (const CatalogTable::Row* row = listings_.find(name)) return row->listing();
  INVARIANT(knows(name));
  return std::nullopt;
}

CatalogEntry Catalog::listing(const std::string& name) const { return catalog_entry_of(name).value(); }

std::optional<Descriptor> Catalog::find(const std::string& name) const {
  std::optional<CatalogEntry> listing = catalog_entry_of(name);
  return listing ? visible_filter(*std::move(listing)) : std::nullopt;
}

std::vector<Descriptor> Catalog::list(const request::List& page) const {
  std::vector<Descriptor> descriptors;
  const CatalogTable::ByName& rows = listings_.by_name();
  auto next = page.after < page.prefix ? rows.lower_bound(page.prefix) : rows.upper_bound(page.after);
  for (; next != rows.end() && next->name().starts_with(page.prefix) && descriptors.size() < page.limit;
       ++next) {
    if (auto filter = listed_filter(next->listing())) descriptors.push_back(*std::move(filter));
  }
  return descriptors;
}

response::Names Catalog::scan(const request::Scan& scan) const {
  const auto hidden = std::ranges::count_if(unfinished_, [this](const auto& name) { return !find(name); });
  response::Names found{.filters = size() - static_cast<std::size_t>(hidden)};
  std::optional<std::uint64_t> last_rank;
  const CatalogTable::ByRank& rows = listings_.by_rank();
  for (auto next = rows.lower_bound(scan.from);
       next != rows.end() && (found.names.size() < scan.limit || next->rank() == last_rank); ++next) {
    if (!visible_filter(next->listing())) continue;
    found.names.emplace_back(next->name());
    last_rank = next->rank();
  }
  return found;
}

Response Catalog::look_up(const std::string& name, ShardTime now) const {
  if (in_flux(name)) return response::Busy{};
  std::optional<Descriptor> filter = find(name);
  if (!filter) return response::Filters{};
  if (std::optional<Expiry>& expiry = filter->expiry) expiry = Expiry{expiry->at, expiry->due() - now, now};
  return response::Filters{{*std::move(filter)}};
}

bool Catalog::has_expired(const std::string& name, ShardTime now) const {
  const std::optional<Descriptor> filter = find(name);
  return filter && !intent_of(name) && filter->expiry && filter->expiry->due() <= now;
}

std::optional<Intent> Catalog::intent_of(const std::string& name) const {
  std::optional<CatalogEntry> listing = catalog_entry_of(name);
  return listing ? std::move(listing->intent) : std::nullopt;
}

bool Catalog::in_flux(const std::string& name) const {
  const std::optional<Intent> intent = intent_of(name);
  return intent &&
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
    put({listing(name).descriptor, Intent{index, Step::removing, ticket}});
    return response::Busy{};
  }
  erase(name);
  return response::Success{};
}

Response Catalog::begin_import(const command::BeginImport& begin, LogIndex index) {
  const Descriptor& filter = begin.import.descriptor;
  put({filter,
       Intent{.index = index, .step = Step::staging, .ticket = begin.ticket, .outgoing = find(filter.name)}});
  return response::Busy{};
}

Response Catalog::end_import(const command::EndImport& end, LogIndex index) {
  const Descriptor filter = listing(end.import.name).descriptor;
  const std::optional<Descriptor> outgoing = find(filter.name);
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
                      .outgoing = find(target.name),
                      .from = target.from,
                      .claimant = claimant}});
  return response::Busy{};
}

Response Catalog::set_expiry(const request::SetExpiry& set, ShardTime now) {
  Descriptor filter = listing(set.name).descriptor;
  filter.expiry.reset();
  if (set.change.at) filter.expiry = Expiry{*set.change.at, set.left, now};
  put({std::move(filter)});
  return response::Success{};
}

Response Catalog::claim(const request::ClaimName& claim, LogIndex index) {
  Descriptor filter = listing(claim.name).descriptor;
  ++filter.generation;
  put({filter, Intent{.index = index, .step = Step::leaving, .claimant = claim.claimant}});
  return response::Busy{};
}

Response Catalog::release(const request::ReleaseName& release) {
  const std::optional<Intent> intent = intent_of(release.name);
  if (!intent || intent->claimant != release.claimant) return response::Success{};
  if (intent->step != Step::lent) return response::Busy{};
  if (release.taken) {
    erase(release.name);
  } else {
    put({listing(release.name).descriptor});
  }
  return response::Success{};
}

void Catalog::conclude(const command::Conclude& outcome, LogIndex index) {
  const std::optional<Intent> current = intent_of(outcome.name);
  if (!current || current->index != outcome.intent) return;
  const Descriptor filter = listing(outcome.name).descriptor;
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

std::set<std::string> Catalog::take_changed() {
  std::set<std::string> names = std::exchange(newly_erased_, {});
  if (!std::exchange(any_changed_, false)) return names;
  for (const CatalogTable::Row& row : listings_.by_name()) {
    if (std::exchange(row.changed, false)) names.emplace(row.name());
  }
  return names;
}

void Catalog::put(const CatalogEntry& listing) {
  const std::string& name = listing.descriptor.name;
  INVARIANT(knows(name));
  newly_erased_.erase(name);
  erased_.erase(name);
  unused_.erase(name);
  if (const CatalogTable::Row* earlier = listings_.find(name)) remove(*earlier);
  const CatalogTable::Row& row = listings_.insert(listing);
  row.changed = any_changed_ = true;
  index(row, listing);
}

void Catalog::erase(const std::string& name) {
  newly_erased_.insert(name);
  erased_.insert(name);
  remove(*listings_.find(name));
}

void Catalog::index(const CatalogTable::Row& row, const CatalogEntry& listing) {
  row.used_at = now_;
  if (listing.intent) {
    unfinished_.emplace(row.name());
  } else if (listing.descriptor.expiry) {
    expiries_.emplace(listing.descriptor.expiry->due(), row.name());
  }
}

void Catalog::remove(const CatalogTable::Row& row) {
  const Descriptor filter = row.listing().descriptor;
  unfinished_.erase(filter.name);
  if (filter.expiry) expiries_.erase({filter.expiry->due(), filter.name});
  listings_.erase(row);
}

}  // namespace bloomery::node
