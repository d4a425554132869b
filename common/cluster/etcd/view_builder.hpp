#pragma once

#include <optional>
#include <string>

#include "common/cluster/cluster_view.hpp"
#include "common/cluster/etcd/contents.hpp"

namespace bloomery::etcd {

// Turns what etcd holds into views, and notices when it is not what etcd held before.
class ViewBuilder {
 public:
  // Names the cluster that etcd should hold, for a process that knows before it has looked.
  void expect(ClusterId cluster, const History& history);

  // Contents must come in the order in which they were read.
  ClusterView update(const Contents& contents);

  // Why the last view said `store_lost`.
  [[nodiscard]] const std::optional<std::string>& loss() const { return loss_; }

  [[nodiscard]] std::uint64_t restored_at_ms() const { return restored_at_ms_; }

  // All that etcd and the nodes have ever said of this cluster.
  [[nodiscard]] const History& history() const { return history_; }

 private:
  void gather_history(const Contents& contents);
  std::optional<std::string> find_loss(const Contents& contents);
  [[nodiscard]] bool goes_back(const Contents& contents, const Stored<Settings>& settings) const;
  void accept(const Contents& contents);

  ClusterId expected_ = 0;
  ClusterView good_;
  History history_;
  ClusterId history_of_ = 0;
  Revision revision_ = 0;
  Revision settings_revision_ = 0;
  std::uint64_t restored_at_ms_ = 0;
  bool rolled_back_ = false;  // outlasts its signs, which later writes cover up
  std::optional<std::string> loss_;
};

}  // namespace bloomery::etcd
