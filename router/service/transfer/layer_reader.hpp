#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/filter/core/redisbloom_dump.hpp"
#include "router/service/transfer/followed_filter.hpp"

// Reads a filter with Capability::redisbloom, which has one partition, as its dump shows it.
namespace bloomery {

void read_layers(const FollowedFilter& source, const Done<std::vector<filter::LayerState>>& done);

// `size` bytes from `place` on, which its layer has.
void read_layer_bytes(const FollowedFilter& source, filter::DumpPlace place, std::uint64_t size,
                      const Done<std::string>& done);

}  // namespace bloomery
