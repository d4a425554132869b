#pragma once

#include "router/service/keys/key_requests.hpp"

namespace bloomery {

// Takes an add that a filter has answered to the filter's successor, before its client is told (R25). If the
// successor fails, it ends the rebuild instead.
struct Mirror {
  KeyRequests& requests;
  ShardCalls& shards;
  DescriptorCache& descriptors;
  const KeyOperationInfo& operation;
  SharedDescriptor filter;  // as the add knew it
  RequestKeys keys;
  RequestContext context;  // of the add
  KeyResult result;        // likewise
  KeysDone done;

  // `outdated` if a partition has named a rebuild that `filter` does not.
  static void run(Mirror mirror, bool outdated);
};

// For an add of hashes that the successor of the filter `name` cannot take.
[[nodiscard]] Error hashes_miss_successor(const std::string& name);

}  // namespace bloomery
