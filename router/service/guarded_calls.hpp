#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "router/service/directory.hpp"
#include "router/service/filter_service.hpp"

namespace bloomery {

// Changes a name only while a precondition holds, by compare-and-swap: the precondition is tested on what a
// lookup finds, and the home shard acts only if the name still leads there.
class GuardedCalls {
 public:
  // What the home shard must find. Both are unset if anything will do.
  struct Guard {
    std::optional<std::vector<FilterId>> only_ids;
    bool free = false;  // in place of `only_ids`, for a request that needs no filter
  };
  using MakeRequest = std::function<Request(const Guard&)>;

  GuardedCalls(ShardClient& client, Directory& directory) : client_(client), directory_(directory) {}

  // The cluster must be founded. A repeat gets its first response, although the precondition may now fail.
  void call(const FilterTarget& target, const MakeRequest& make, IdempotencyId id, Instant give_up_at,
            const ShardClient::Callback& done);

 private:
  struct Attempt {
    FilterId found = 0;  // 0 for none
    Error error;
  };

  void attempt(const FilterTarget& target, const MakeRequest& make, IdempotencyId id, Instant give_up_at,
               const ShardClient::Callback& done, const std::optional<Attempt>& earlier);

  ShardClient& client_;
  Directory& directory_;
};

}  // namespace bloomery
