// The calls that read or change the catalog.
#include <utility>

#include "node/serving/desk.hpp"

namespace bloomery::node {

std::optional<Response> Desk::handle(const request::Lookup& lookup, Visit& /*visit*/) {
  return core_.state().catalog().look_up(lookup.name, leader_.time(core_));
}

std::optional<Response> Desk::handle(const request::Scan& scan, Visit& /*visit*/) {
  return core_.state().catalog().scan(scan);
}

std::optional<Response> Desk::handle(const request::List& list, Visit& /*visit*/) {
  return response::Filters{core_.state().catalog().list(list)};
}

std::optional<Response> Desk::admit(Descriptor& descriptor) {
  if (auto refusal = lack_of_space()) return refusal;
  descriptor.id = core_.site.random_id();
  descriptor.first_shard = core_.shard;
  const std::uint64_t needed = Catalog::listing_bytes + bytes_on_this_node(descriptor);
  if (const std::uint64_t free = core_.site.memory.free_for_filters(); needed > free) {
    return out_of_memory(needed, free);
  }
  return std::nullopt;
}

template <class CatalogCommand>
std::optional<Response> Desk::change_catalog(CatalogCommand command, Visit& visit) {
  if (auto foreseen = core_.state().catalog().foresee(command, leader_.time(core_))) return foreseen;
  proposer_.propose(std::move(command), reply_later(visit));
  return std::nullopt;
}

std::optional<Response> Desk::handle(const request::Create& create, Visit& visit) {
  command::Create command{visit.call.ticket, create.descriptor};
  if (auto foreseen = core_.state().catalog().foresee(command, leader_.time(core_))) return foreseen;
  Descriptor& descriptor = command.descriptor;
  if (auto refusal = admit(descriptor)) return refusal;
  const std::uint64_t at_once =
      Catalog::listing_bytes + (descriptor.goal.partitions == 1 ? bytes_on_this_node(descriptor) : 0);
  proposer_.propose_with_memory(std::move(command), at_once, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> Desk::handle(const request::Drop& drop, Visit& visit) {
  return change_catalog(command::Drop{visit.call.ticket, drop}, visit);
}

std::optional<Response> Desk::handle(const request::BeginImport& begin, Visit& visit) {
  command::BeginImport command{visit.call.ticket, begin};
  if (auto foreseen = core_.state().catalog().foresee(command, leader_.time(core_))) return foreseen;
  if (auto refusal = admit(command.import.descriptor)) return refusal;
  proposer_.propose_with_memory(std::move(command), Catalog::listing_bytes, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> Desk::handle(const request::KeepImporting& keep, Visit& /*visit*/) {
  Response status = core_.state().catalog().import_status(keep.name, keep.filter);
  if (std::holds_alternative<response::Success>(status)) intents_.hear_of(keep.filter);
  return status;
}

std::optional<Response> Desk::handle(const request::EndImport& end, Visit& visit) {
  return change_catalog(command::EndImport{visit.call.ticket, end}, visit);
}

std::optional<Response> Desk::handle(const request::Replace& replace, Visit& visit) {
  return change_catalog(command::Replace{visit.call.ticket, replace}, visit);
}

std::optional<Response> Desk::handle(const request::SetExpiry& set, Visit& visit) {
  return change_catalog(command::SetExpiry{visit.call.ticket, set}, visit);
}

std::optional<Response> Desk::handle(const request::ClaimName& claim, Visit& visit) {
  if (auto foreseen = core_.state().catalog().foresee(claim)) return foreseen;
  proposer_.propose(claim, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> Desk::handle(const request::ReleaseName& release, Visit& visit) {
  proposer_.propose(release, reply_later(visit));
  return std::nullopt;
}

std::uint64_t Desk::bytes_on_this_node(const Descriptor& descriptor) const {
  const ClusterView& view = *core_.site.view;
  std::uint64_t bytes = 0;
  for (std::uint32_t partition = 0; partition < descriptor.goal.partitions; ++partition) {
    const ShardId shard = descriptor.shard_of(partition, view.shards);
    if (shard == core_.shard || view.records[shard].includes(core_.site.self)) {
      bytes += Partition::overhead_bytes + descriptor.first_layer.partition_bytes();
    }
  }
  return bytes;
}

}  // namespace bloomery::node
