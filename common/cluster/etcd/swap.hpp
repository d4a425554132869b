#pragma once

#include <functional>

#include "common/cluster/config_store.hpp"
#include "common/cluster/etcd/presence.hpp"

namespace bloomery::etcd {

struct Swap {
  ShardId shard = 0;
  ShardRecord expected;
  ShardRecord next;
  std::function<void(SwapResult)> done;
};

// Writes at most once, and is done within `call_timeout`.
void run_swap(Mirror& mirror, Presence& presence, Swap swap);

}  // namespace bloomery::etcd
