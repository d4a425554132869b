#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "router/service/transfer/followed_filter.hpp"

namespace bloomery {

// Makes filters from the chunks of dumps, as BF.LOADCHUNK does. It keeps nothing between two chunks: the home
// shard knows which have come, and lets the filter answer only when all have (R28).
class Loads {
 public:
  explicit Loads(const TransferTools& tools) : tools_(tools) {}

  // Succeeds once the chunk is durable, and if it was the last to come, once the filter answers. What
  // RedisBloom refuses too is invalid_request with its words. `bytes` must stay valid until the callback.
  void load(const std::string& name, std::int64_t iterator, std::string_view bytes,
            const RequestContext& context, const Done<void>& done);

 private:
  class Job;

  TransferTools tools_;
};

}  // namespace bloomery
