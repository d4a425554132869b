#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "router/service/router.hpp"

// Checks or adds for many filters at once. Each gets what it would get alone.
namespace bloomery {

struct FilterKeys {
  std::string_view name;  // valid, and not hidden
  KeyViews keys;
  const Settings* create = nullptr;  // of an add. Equal ones should be one object
};

struct ManyResults {
  struct Failure {
    Error error;
    bool has_answers = false;  // of an add, some of them unsettled
  };

  std::vector<filter::Answer> answers;        // one for each key, request after request
  std::map<std::uint32_t, Failure> failures;  // by the request's place
};

// `operation` is a check or an add, and `requests` must stay valid until the callback. Adds that name one
// filter take effect in their order.
//
// The requests for small filters whose descriptors are kept share one call to each shard. Any other takes the
// way of KeyRequests, a limited number at a time.
void run_on_many(Router& router, const KeyOperationInfo& operation, std::span<const FilterKeys> requests,
                 const RequestContext& context, std::function<void(ManyResults)> done);

// About the most memory that so many requests take while they run, beside that for their keys.
[[nodiscard]] std::size_t bytes_for_many(std::size_t requests);

}  // namespace bloomery
