#pragma once

#include "node/state_machine/hosted_shard.hpp"

// Whether a leader can take a request now.
namespace bloomery::node {

struct Admission {
  std::optional<Response> refusal;
  CacheKeys to_fetch;  // before it can be served
};

// Also notes the use of what the request needs.
[[nodiscard]] Admission admit(HostedShard& shard, const Request& request);

// Why a write that takes space must be refused, if it must.
[[nodiscard]] std::optional<Response> lack_of_space(const HostedShard& shard, const Leader& leader);

}  // namespace bloomery::node
