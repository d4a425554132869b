#include "node/shard/catalog.hpp"

#include <algorithm>
#include <utility>

#include "common/base/codec.hpp"
#include "common/base/invariant.hpp"

namespace bloomery::node {

Catalog::Catalog(Listings listings, ReplyMemory replies)
    : listings_(std::move(listings)), replies_(std::move(replies)) {
  for (const auto& [name, listing] : listings_) {
    if (listing.intent) unfinished_.insert(name);
  }
}

const Descriptor* Catalog::find(const std::string& name) const {
  const auto found = listings_.find(name);
  return found == listings_.end() || found->second.intent ? nullptr : &found->second.descriptor;
}

std::vector<Descriptor> Catalog::list(const request::List& page) const {
  std::vector<Descriptor> descriptors;
  auto next =
      page.after < page.prefix ? listings_.lower_bound(page.prefix) : listings_.upper_bound(page.after);
  for (; next != listings_.end() && next->first.starts_with(page.prefix) && descriptors.size() < page.limit;
       ++next) {
    if (!next->second.intent) descriptors.push_back(next->second.descriptor);
  }
  return descriptors;
}

std::optional<Response> Catalog::foresee(const Ticket& ticket, const std::string& name, ShardTime now) const {
  if (const std::string* earlier = replies_.find(ticket.id, now)) {
    std::optional<Response> response = codec::decode<Response>(*earlier);
    INVARIANT(response.has_value());
    return response;
  }
  if (ticket.deadline <= now) return response::Expired{};
  if (unfinished_.contains(name)) return response::Busy{};
  return std::nullopt;
}

std::optional<Response> Catalog::foresee(const command::Create& create, ShardTime now) const {
  if (auto response = foresee(create.ticket, create.descriptor.name, now)) return response;
  if (const Descriptor* existing = find(create.descriptor.name)) return response::Created{*existing, false};
  return std::nullopt;
}

std::optional<Response> Catalog::foresee(const command::Drop& drop, ShardTime now) const {
  const auto& [name, only_ids] = drop.target;
  if (auto response = foresee(drop.ticket, name, now)) return response;
  const Descriptor* existing = find(name);
  if (existing == nullptr) return make_error(ErrorCode::filter_not_found, "there is no filter \"{}\"", name);
  if (only_ids && std::ranges::count(*only_ids, existing->id) == 0) {
    return make_error(ErrorCode::precondition_failed,
                      "filter \"{}\" has the id {:016x}, which If-Match lacks", name, existing->id);
  }
  return std::nullopt;
}

Response Catalog::create(const command::Create& create, LogIndex index) {
  if (create.descriptor.goal.partitions > 1) {
    put({create.descriptor, Intent{.index = index, .ticket = create.ticket}});
    return response::Busy{};
  }
  put({create.descriptor});
  return response::Created{create.descriptor, true};
}

Response Catalog::drop(const command::Drop& drop, LogIndex index) {
  const Descriptor& descriptor = listings_.at(drop.target.name).descriptor;
  if (descriptor.goal.partitions > 1) {
    put({descriptor, Intent{.index = index, .removing = true, .ticket = drop.ticket}});
    return response::Busy{};
  }
  erase(drop.target.name);
  return response::Success{};
}

void Catalog::conclude(const command::Conclude& outcome, LogIndex index) {
  const auto found = listings_.find(outcome.name);
  if (found == listings_.end()) return;
  const auto [descriptor, intent] = found->second;
  if (!intent || intent->index != outcome.intent) return;

  if (intent->removing) {
    erase(outcome.name);
    // A failed create may be tried again, so its reply is not kept for long.
    const Ticket ticket{intent->ticket.id, intent->ticket.deadline, intent->ticket.kept && !intent->failure};
    remember(ticket, intent->failure ? Response{*intent->failure} : Response{response::Success{}});
  } else if (outcome.failure) {
    put({descriptor, Intent{index, true, intent->ticket, outcome.failure}});
  } else {
    put({descriptor});
    remember(intent->ticket, response::Created{descriptor, true});
  }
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
