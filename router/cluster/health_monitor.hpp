#pragma once

#include <map>
#include <mutex>

#include "common/cluster/client/shard_client.hpp"
#include "common/cluster/config_store.hpp"
#include "common/cluster/health.hpp"

namespace bloomery {

// Asks every node and every shard's leader for a sign of life, once a second. A process has one.
class HealthMonitor {
 public:
  HealthMonitor(const Clock& clock, const ConfigStore& store) : clock_(clock), store_(store) {}

  // Call it often, always with one client and on its loop. The monitor must outlive that client.
  void probe(ShardClient& client, const ClusterView& view);

  // Any thread may call these.
  [[nodiscard]] Health health(const ClusterView& view) const;
  [[nodiscard]] Result<void> reaches_a_shard(const ClusterView& view) const;

 private:
  const Clock& clock_;
  const ConfigStore& store_;
  std::map<NodeId, Instant> node_due_;
  std::map<ShardId, Instant> shard_due_;
  mutable std::mutex mutex_;
  Contacts contacts_;
};

}  // namespace bloomery
