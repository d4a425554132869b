// The calls that read or change the catalog.
#include <utility>

#include "node/serving/leader_service.hpp"
#include "node/shard/catalog/precheck.hpp"

namespace bloomery::node {
namespace {

constexpr std::size_t most_catalog_reads = 16;

}  // namespace

std::optional<Response> LeaderService::handle(const request::Lookup& lookup, Visit& /*visit*/) {
  const std::optional<CatalogEntry> entry = core_.state().catalog().entry(lookup.name);
  if (entry && entry->in_flux()) return response::Busy{};
  if (!entry || entry->visible() == nullptr) return response::Filters{};
  Descriptor filter = *entry->visible();
  // With the time that it has left, which another shard can go on from.
  const ShardTime now = leader_.time(core_);
  if (std::optional<Expiry>& expiry = filter.expiry) expiry = Expiry{expiry->at, expiry->due() - now, now};
  return response::Filters{{std::move(filter)}};
}

std::optional<Response> LeaderService::handle(const request::Scan& scan, Visit& visit) {
  const Catalog& catalog = core_.state().catalog();
  if (catalog.all_resident() || scan.limit == 0) return scan_names(catalog, scan);
  return read_catalog({request::Scan{scan.from, scan.limit + overread(catalog)}}, visit);
}

std::optional<Response> LeaderService::handle(const request::List& list, Visit& visit) {
  const Catalog& catalog = core_.state().catalog();
  if (catalog.all_resident()) return list_filters(catalog, list);
  return read_catalog({request::List{list.prefix, list.after, list.limit + overread(catalog)}}, visit);
}

std::optional<Response> LeaderService::read_catalog(job::ReadCatalog read, Visit& visit) {
  if (listing_.size() >= most_catalog_reads) return response::Busy{};
  const std::uint64_t serial = core_.next_serial();
  core_.submit(serial, std::move(read));
  listing_.emplace(serial, std::move(visit));
  return std::nullopt;
}

void LeaderService::on_catalog_read(std::uint64_t serial, const StoredPage& stored) {
  auto waiting = listing_.extract(serial);
  if (!waiting) return;
  Visit& visit = waiting.mapped();
  const Catalog& catalog = core_.state().catalog();
  const auto* list = std::get_if<request::List>(&*visit.call.request);
  finish(visit, list != nullptr ? list_filters(catalog, *list, stored)
                                : scan_names(catalog, std::get<request::Scan>(*visit.call.request), stored));
}

std::optional<Response> LeaderService::admit(Descriptor& descriptor) {
  if (auto refusal = lack_of_space()) return refusal;
  descriptor.id = core_.context.random_id();
  descriptor.first_shard = core_.shard;
  return std::nullopt;
}

template <class CatalogCommand>
std::optional<Response> LeaderService::change_catalog(CatalogCommand command, Visit& visit) {
  if (auto known = core_.state().precheck(command, leader_.time(core_))) return known;
  proposer_.propose(std::move(command), reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Create& create, Visit& visit) {
  command::Create command{visit.call.ticket, create.descriptor};
  if (auto known = core_.state().precheck(command, leader_.time(core_))) return known;
  Descriptor& descriptor = command.descriptor;
  if (auto refusal = admit(descriptor)) return refusal;
  const std::uint64_t at_once =
      Catalog::entry_bytes + (descriptor.goal.partitions == 1
                                  ? Partition::overhead_bytes + descriptor.first_layer.partition_bytes()
                                  : 0);
  const Extent extent = Extent::of(descriptor);
  proposer_.propose_with_memory(std::move(command), at_once, extent, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::Drop& drop, Visit& visit) {
  return change_catalog(command::Drop{visit.call.ticket, drop}, visit);
}

std::optional<Response> LeaderService::handle(const request::BeginImport& begin, Visit& visit) {
  command::BeginImport command{visit.call.ticket, begin};
  if (auto known = core_.state().precheck(command, leader_.time(core_))) return known;
  if (auto refusal = admit(command.import.descriptor)) return refusal;
  const Extent extent = Extent::of(command.import.descriptor);
  proposer_.propose_with_memory(std::move(command), Catalog::entry_bytes, extent, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::KeepImporting& keep, Visit& /*visit*/) {
  Response status = import_status(core_.state().catalog(), keep.name, keep.filter);
  if (std::holds_alternative<response::Success>(status)) intents_.hear_of(keep.filter);
  return status;
}

std::optional<Response> LeaderService::handle(const request::EndImport& end, Visit& visit) {
  return change_catalog(command::EndImport{visit.call.ticket, end}, visit);
}

std::optional<Response> LeaderService::handle(const request::Replace& replace, Visit& visit) {
  return change_catalog(command::Replace{visit.call.ticket, replace}, visit);
}

std::optional<Response> LeaderService::handle(const request::SetExpiry& set, Visit& visit) {
  return change_catalog(command::SetExpiry{visit.call.ticket, set}, visit);
}

std::optional<Response> LeaderService::handle(const request::ClaimName& claim, Visit& visit) {
  if (auto known = core_.state().precheck(claim)) return known;
  proposer_.propose(claim, reply_later(visit));
  return std::nullopt;
}

std::optional<Response> LeaderService::handle(const request::ReleaseName& release, Visit& visit) {
  proposer_.propose(release, reply_later(visit));
  return std::nullopt;
}

}  // namespace bloomery::node
