#pragma once

#include <cstdint>

#include "common/protocol/lease.hpp"
#include "router/http/call.hpp"
#include "router/http/keys/parsed_keys.hpp"

namespace bloomery::api {

// What an operation on keys does with a lease.
enum class LeaseUse : std::uint8_t {
  none,
  claims,    // under the request's, or else a new one
  releases,  // under the request's
};

// From `lease` and `lease_seconds`, in the body or the query. The id is 0 if a claim gives none.
[[nodiscard]] Result<Lease> read_lease(LeaseUse use, const ParsedKeys& batch, const Arguments& arguments);

}  // namespace bloomery::api
