#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/protocol/ids.hpp"
#include "router/access/access.hpp"

namespace bloomery {

// Names a write that the client may send again. Without one, each call is a write of its own.
using RetryId = std::optional<RequestId>;

// What a front knows of a request beside its arguments.
struct RequestContext {
  Access access;     // of whoever asks
  Instant deadline;  // with all lookups and retries
  RetryId retry_id;
};

// `parts` are the client's key, the operation, the name and the body.
[[nodiscard]] RequestId idempotency_id(std::span<const std::string_view> parts);

}  // namespace bloomery
