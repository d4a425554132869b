#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/client/manifest.hpp"
#include "cli/client/router_client.hpp"

// A router's filters, a page at a time, as a backup takes them.
namespace bloomery {

struct ListedFilter {
  std::string id;
  manifest::Item item;
};

struct ListedPage {
  std::vector<ListedFilter> filters;  // in name order
  std::optional<std::string> next;
};

struct PageQuery {
  std::string prefix;
  std::string after;
  std::size_t limit = 0;
};

Result<ListedPage> list_page(RouterClient& client, const PageQuery& query);

// Likewise, and shows `take` the file of each small filter, checked. Fails with not_found or incompatible
// where the router or the cluster is of the first release.
using FileTaker = std::function<Result<void>(manifest::Item&, std::string_view file)>;
Result<ListedPage> export_page(RouterClient& client, const PageQuery& query, const FileTaker& take);

}  // namespace bloomery
