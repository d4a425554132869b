#include "node/shard/catalog/listing.hpp"

#include <algorithm>
#include <iterator>

namespace bloomery::node {
namespace {

std::vector<Descriptor> list_rows(const CatalogTable::ByName& rows, const request::List& page) {
  std::vector<Descriptor> found;
  auto next = page.after < page.prefix ? rows.lower_bound(page.prefix) : rows.upper_bound(page.after);
  for (; next != rows.end() && next->name().starts_with(page.prefix) && found.size() < page.limit; ++next) {
    const CatalogEntry entry = next->entry();
    if (const Descriptor* filter = entry.listed()) found.push_back(*filter);
  }
  return found;
}

// Names of one rank are never divided, as the cursor is a rank.
std::vector<std::string> scan_rows(const CatalogTable::ByRank& rows, const request::Scan& scan) {
  std::vector<std::string> found;
  std::optional<std::uint64_t> last_rank;
  for (auto next = rows.lower_bound(scan.from);
       next != rows.end() && (found.size() < scan.limit || next->rank() == last_rank); ++next) {
    if (next->entry().visible() == nullptr) continue;
    found.emplace_back(next->name());
    last_rank = next->rank();
  }
  return found;
}

// The stored entries of which memory knows nothing. Empty if the page ends too soon.
std::optional<CatalogTable> cold_part(const Catalog& catalog, const StoredPage& stored, std::uint32_t limit) {
  CatalogTable cold;
  std::size_t visible = 0;
  for (const CatalogEntry& entry : stored.entries) {
    const bool known = catalog.knows(entry.descriptor.name);
    if (!known) cold.insert(entry);
    if (!known || catalog.find(entry.descriptor.name)) ++visible;
  }
  if (stored.more && visible < limit) return std::nullopt;
  return cold;
}

}  // namespace

std::uint32_t overread(const Catalog& catalog) {
  return static_cast<std::uint32_t>(catalog.tombstones().size() + catalog.unfinished().size());
}

std::uint32_t overread(const Catalog& catalog, const request::List& page) {
  const std::set<std::string>& erased = catalog.tombstones();
  std::size_t count = catalog.unfinished().size();
  for (auto next = erased.lower_bound(std::max(page.prefix, page.after));
       next != erased.end() && next->starts_with(page.prefix); ++next)
    ++count;
  return static_cast<std::uint32_t>(count);
}

Response list_filters(const Catalog& catalog, const request::List& page, const StoredPage& stored) {
  const std::optional<CatalogTable> cold = cold_part(catalog, stored, page.limit);
  if (!cold) return response::Busy{};
  response::Filters all;
  std::ranges::merge(list_rows(catalog.resident().by_name(), page), list_rows(cold->by_name(), page),
                     std::back_inserter(all.descriptors), {}, &Descriptor::name, &Descriptor::name);
  if (all.descriptors.size() > page.limit) all.descriptors.resize(page.limit);
  return all;
}

Response scan_names(const Catalog& catalog, const request::Scan& scan, const StoredPage& stored) {
  const std::optional<CatalogTable> cold = cold_part(catalog, stored, scan.limit);
  if (!cold) return response::Busy{};
  const auto rank = [](const std::string& name) { return scan_rank(name); };
  const auto is_hidden = [&catalog](const std::string& name) { return !catalog.find(name); };
  const auto hidden = static_cast<std::uint64_t>(std::ranges::count_if(catalog.unfinished(), is_hidden));
  response::Names all{.filters = catalog.size() - hidden};
  std::ranges::merge(scan_rows(catalog.resident().by_rank(), scan), scan_rows(cold->by_rank(), scan),
                     std::back_inserter(all.names), {}, rank, rank);
  if (all.names.size() > scan.limit) {
    all.names.erase(std::ranges::upper_bound(all.names, rank(all.names[scan.limit - 1]), {}, rank),
                    all.names.end());
  }
  return all;
}

}  // namespace bloomery::node
