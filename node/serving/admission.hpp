#pragma once

#include "node/replication/leader.hpp"

// Whether a leader can take a request now.
namespace bloomery::node {

struct Admission {
  std::optional<Response> refusal;
  CacheKeys to_fetch;  // before it can be served
};

// Also notes the use of what the request needs.
[[nodiscard]] Admission admit(Core& core, const Request& request);

// Why a write that takes space must be refused, if it must.
[[nodiscard]] std::optional<Response> lack_of_space(const Core& core, const Leader& leader);

}  // namespace bloomery::node
