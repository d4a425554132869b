#pragma once

#include <cstdint>
#include <vector>

#include "node/shard/catalog/catalog.hpp"

// Pages of a catalog's names, cold ones included.
namespace bloomery::node {

// The entries in a checkpoint that a list or a scan meets first.
struct StoredPage {
  std::vector<CatalogEntry> entries;
  bool more = false;
};

// How many stored entries may turn out to be erased or hidden.
[[nodiscard]] std::uint32_t overread(const Catalog& catalog);
[[nodiscard]] std::uint32_t overread(const Catalog& catalog, const request::List& page);

// Unless all names are in memory, `stored` must have been read with overread() added to the limit. The
// response is Busy if that was too few.
[[nodiscard]] Response list_filters(const Catalog& catalog, const request::List& page,
                                    const StoredPage& stored = {});
[[nodiscard]] Response scan_names(const Catalog& catalog, const request::Scan& scan,
                                  const StoredPage& stored = {});

}  // namespace bloomery::node
