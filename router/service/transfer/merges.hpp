#pragma once

#include "router/service/catalog/catalog_requests.hpp"
#include "router/service/transfer/followed_filter.hpp"

namespace bloomery {

class Merges {
 public:
  Merges(const TransferTools& tools, CatalogRequests& catalog) : tools_(tools), catalog_(catalog) {}

  // Adds every key that `from` had acknowledged before this call, however either splits. After an error
  // `target` may hold some. It first sees that every partition has room, so a union that is too large changes
  // nothing, unless adds fill `target` meanwhile. The union has the later `lost_keys_at` of the two.
  //
  // With `add_layers` it goes as merge_by_layers() says, and the union may pass its error rate.
  void run(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
           const Done<Description>& done, bool add_layers = false);

 private:
  class Job;

  void start(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
             const Done<Description>& done, bool add_layers);

  TransferTools tools_;
  CatalogRequests& catalog_;
};

}  // namespace bloomery
