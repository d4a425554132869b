// The commands that change the catalog.
#include <utility>

#include "node/shard/shard_state.hpp"

namespace bloomery::node {

Response ShardState::run(const command::Create& create) {
  if (auto known = catalog().precheck(create, contents_.time)) return *std::move(known);
  if (create.descriptor.goal.partitions == 1) make_partitions(create.descriptor);
  return remembering(create.ticket, catalog().create(create, contents_.applied.index, contents_.time));
}

Response ShardState::run(const command::Drop& drop) {
  if (auto known = catalog().precheck(drop, contents_.time)) return *std::move(known);
  return remembering(drop.ticket, this->drop(drop.target.name, drop.ticket));
}

Response ShardState::run(const command::SetExpiry& set) {
  if (auto known = catalog().precheck(set, contents_.time)) return *std::move(known);
  const request::SetExpiry& target = set.target;
  const bool overdue = target.change.at && target.left <= Duration{};
  return remembering(set.ticket,
                     overdue ? drop(target.name, set.ticket) : catalog().set_expiry(target, contents_.time));
}

Response ShardState::run(const command::Expire& expire) {
  if (!catalog().has_expired(expire.name, contents_.time)) return response::Success{};
  return drop(expire.name, {});
}

Response ShardState::drop(const std::string& name, const Ticket& ticket) {
  const Descriptor descriptor = catalog().find(name).value();
  const bool local = descriptor.goal.partitions == 1 && descriptor.first_shard == shard_;
  if (local) remove_partitions(descriptor.id);
  return catalog().drop(name, ticket, contents_.applied.index, local);
}

Response ShardState::run(const command::Conclude& outcome) {
  catalog().conclude(outcome, contents_.applied.index);
  return response::Success{};
}

Response ShardState::run(const command::BeginImport& begin) {
  if (auto known = catalog().precheck(begin, contents_.time)) return *std::move(known);
  return catalog().begin_import(begin, contents_.applied.index);
}

Response ShardState::run(const command::EndImport& end) {
  if (auto known = catalog().precheck(end, contents_.time)) return *std::move(known);
  return remembering(end.ticket, catalog().end_import(end, contents_.applied.index));
}

Response ShardState::run(const command::Replace& replace) {
  if (auto known = catalog().precheck(replace, contents_.time)) return *std::move(known);
  return catalog().replace(replace, {shard_, contents_.applied.index}, contents_.time);
}

Response ShardState::run(const request::ClaimName& claim) {
  if (auto known = catalog().precheck(claim)) return *std::move(known);
  if (auto refusal = fenced(claim.claimant.home, claim.stamp)) return *std::move(refusal);
  return catalog().claim(claim, contents_.applied.index);
}

Response ShardState::run(const request::ReleaseName& release) {
  raise_fence(release.claimant.home, release.stamp);
  return catalog().release(release);
}

Response ShardState::run(const request::MarkLost& mark) {
  catalog().mark_lost(mark);
  return response::Success{};
}

Response ShardState::remembering(const Ticket& ticket, Response response) {
  if (!std::holds_alternative<response::Busy>(response)) catalog().remember(ticket, response);
  return response;
}

}  // namespace bloomery::node
