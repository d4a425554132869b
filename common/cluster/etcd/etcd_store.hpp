#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "common/cluster/cluster_admin.hpp"
#include "common/cluster/config_store.hpp"
#include "common/cluster/etcd/options.hpp"

namespace bloomery {

// The ConfigStore of a cluster, kept in etcd as docs/etcd.md describes. Callbacks run on the store's own
// thread, and must not block it. While etcd is down, the last view stands.
class EtcdStore : public ConfigStore, public ClusterAdmin {
 public:
  // Fails only for bad options, and does not wait for etcd. Destroying the store stops it.
  static Result<std::unique_ptr<EtcdStore>> open(const EtcdOptions& options);

  // Makes this process the node `self`, once. Blocks until etcd has it on record, or `cancelled`; the view it
  // returns may not be founded yet. Settings that are left out are the recorded ones, or else the defaults.
  // If etcd has lost the directory's cluster, the node only announces itself, and the view says `store_lost`.
  //
  // Subscribe afterwards: until then, views may be of a cluster that the directory does not belong to.
  virtual Result<SharedView> join(Member self, ClusterId id_in_directory,
                                  std::optional<std::uint32_t> replicas, std::optional<std::uint32_t> shards,
                                  const std::stop_token& cancelled = {}) = 0;

  // Withdraws the node's presence, waiting a second at most, and ends every call. Once it has returned,
  // subscribers hear no more, and new calls fail on their caller's thread. Not for use in a callback.
  virtual void stop() = 0;

  // Reports the cluster's history now and whenever it grows, before any view that shows the change.
  virtual void follow_history(std::function<void(const History&)> on_history) = 0;
};

}  // namespace bloomery
