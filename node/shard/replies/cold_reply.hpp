#pragma once

#include <cstdint>

#include "common/filter/core/layers.hpp"
#include "common/protocol/ids.hpp"
#include "node/shard/replies/reply_page.hpp"

namespace bloomery::node {

// What one stored page of replies has for a key, which may be nothing. The page never changes, so the answer
// stays true.
struct ColdReply {
  PartitionId partition;
  filter::PageId page;
  bool slot = false;
  std::uint64_t checksum = 0;
  ReplyKey key;

  auto operator<=>(const ColdReply&) const = default;
};

}  // namespace bloomery::node
