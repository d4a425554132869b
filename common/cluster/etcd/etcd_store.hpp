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
class EtcdStore final : public ConfigStore, public ClusterAdmin {
 public:
  // Fails only for bad options, and does not wait for etcd.
  static Result<std::unique_ptr<EtcdStore>> open(const EtcdOptions& options);

  ~EtcdStore() override;
  EtcdStore(const EtcdStore&) = delete;
  EtcdStore& operator=(const EtcdStore&) = delete;

  // Makes this process the node `self`, once. Blocks until etcd has it on record, or `cancelled`; the view it
  // returns may not be founded yet. Settings that are left out are the recorded ones, or else the defaults.
  // If etcd has lost the directory's cluster, the node only announces itself, and the view says `store_lost`.
  //
  // Subscribe afterwards: until then, views may be of a cluster that the directory does not belong to.
  Result<SharedView> join(Member self, ClusterId id_in_directory, std::optional<std::uint32_t> replicas,
                          std::optional<std::uint32_t> shards, const std::stop_token& cancelled = {});

  // Withdraws the node's presence, waiting a second at most, and ends every call. Once it has returned,
  // subscribers hear no more, and new calls fail on their caller's thread. Not for use in a callback.
  void stop();

  // Reports the cluster's history now and whenever it grows, before any view that shows the change.
  void follow_history(std::function<void(const History&)> on_history);

  [[nodiscard]] std::optional<StoreStatus> status() const override;
  void subscribe(std::function<void(SharedView)> on_view) override;
  void swap(ShardId shard, const ShardRecord& expected, const ShardRecord& next,
            std::function<void(SwapResult)> done) override;
  void store_marks(NodeId self, Marks marks) override;

  void drain(std::string name, Done<void> done) override;
  void undrain(std::string name, Done<void> done) override;
  void remove(std::string name, Done<void> done) override;
  void restore(ClusterView view, Done<void> done) override;

 private:
  struct State;
  explicit EtcdStore(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace bloomery
