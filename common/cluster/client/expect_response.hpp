#pragma once

#include <utility>
#include <variant>

#include "common/protocol/shard_call.hpp"

namespace bloomery {

// The response if it is of the wanted kind, and else an error. A node is another process, perhaps of a newer
// release, so a response of the wrong kind or with an unknown filter type is bad input and not our own bug.
template <class Wanted>
[[nodiscard]] Result<Wanted> expect_response(Response&& response) {
  if (!has_known_kinds(response)) return fail(unknown_kind());
  if (auto* wanted = std::get_if<Wanted>(&response)) return std::move(*wanted);
  if (auto* error = std::get_if<Error>(&response)) return fail(std::move(*error));
  return fail(ErrorCode::unavailable, "a node gave a response of kind {}, which does not fit the request",
              response.index());
}

}  // namespace bloomery
