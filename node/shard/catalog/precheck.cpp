#include "node/shard/catalog/precheck.hpp"

#include <algorithm>

#include "node/shard/shard_state.hpp"

namespace bloomery::node {

Error no_such_filter(const std::string& name) {
  return make_error(ErrorCode::filter_not_found, "there is no filter \"{}\"", name);
}

std::optional<Error> id_mismatch(const std::string& name, const std::optional<Descriptor>& existing,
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

std::optional<Response> precheck_write(const ShardState& state, const Ticket& ticket, const std::string& name,
                                       ShardTime now) {
  if (auto response = state.catalog_replies().recall(ticket, now)) return response;
  const std::optional<Intent> intent = state.catalog().intent(name);
  if (!intent) return std::nullopt;
  if (intent->step != Step::loading) return response::Busy{};
  // It may take hours. This attempt's twin may yet take effect, hence `unavailable`.
  return make_error(ErrorCode::unavailable, "an import into \"{}\" is under way; try again when it has ended",
                    name);
}

Response import_status(const Catalog& catalog, const std::string& name, FilterId filter) {
  const std::optional<CatalogEntry> entry = catalog.entry(name);
  if (entry && entry->intent && entry->descriptor.id == filter) {
    return entry->intent->step == Step::loading ? Response{response::Success{}} : response::Busy{};
  }
  return make_error(ErrorCode::unavailable, "the import of \"{}\" was undone, as its router fell silent",
                    name);
}

Descriptor arrived(Descriptor filter, ShardTime now) {
  if (filter.expiry) filter.expiry->as_of = now;
  return filter;
}

}  // namespace bloomery::node
