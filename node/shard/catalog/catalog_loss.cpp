// What an accepted loss does to a name (R20).
#include "node/shard/catalog/catalog.hpp"

namespace bloomery::node {

void Catalog::mark_lost(const request::MarkLost& mark) {
  std::optional<CatalogEntry> found = catalog_entry_of(mark.name);
  if (!found) return;
  if (mark.renamed && !found->intent && found->descriptor.id == mark.filter) return erase(mark.name);
  const auto stamp = [&mark](Descriptor& filter) {
    if (filter.id == mark.filter) filter.lost_keys_at = mark.at;
  };
  stamp(found->descriptor);
  if (found->intent && found->intent->outgoing) stamp(*found->intent->outgoing);
  put(*found);
}

}  // namespace bloomery::node
