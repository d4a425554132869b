#pragma once

#include "router/service/catalog/catalog_requests.hpp"

namespace bloomery {

class Merges {
 public:
  Merges(ShardCalls& shards, DescriptorCache& descriptors, CatalogRequests& catalog,
         std::uint32_t piece_pages)
      : shards_(shards), descriptors_(descriptors), catalog_(catalog), piece_pages_(piece_pages) {}

  // Adds every key that `from` had acknowledged before this call, one piece at a time. After an error
  // `target` may hold some. It first sees that every partition has room, so a union that is too large changes
  // nothing, unless adds fill `target` meanwhile. The union has the later `lost_keys_at` of the two.
  void run(const FilterTarget& target, const FilterTarget& from, const RequestContext& context,
           const Done<Description>& done);

 private:
  class Job;

  ShardCalls& shards_;
  DescriptorCache& descriptors_;
  CatalogRequests& catalog_;
  std::uint32_t piece_pages_;
};

}  // namespace bloomery
