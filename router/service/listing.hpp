#pragma once

#include <cstdint>

#include "common/cluster/client/shard_client.hpp"
#include "router/service/filter_service.hpp"

// Questions that go to the catalog of every shard. Each fails if any shard that it asks does.
namespace bloomery {

void list_filters(ShardClient& client, std::uint32_t shards, const request::List& page, Instant give_up_at,
                  Done<FilterPage> done);
void scan_names(ShardClient& client, std::uint32_t shards, request::Scan scan, Instant give_up_at,
                Done<NamePage> done);
void count_filters(ShardClient& client, std::uint32_t shards, Instant give_up_at, Done<std::uint64_t> done);

}  // namespace bloomery
