#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/cluster/cluster_admin.hpp"
#include "router/cluster/loss_recovery.hpp"
#include "router/cluster/recovery.hpp"
#include "router/cluster/verifier.hpp"

namespace bloomery {

class HealthMonitor;

struct Recovery {
  ClusterView view;
  bool restored = false;  // false: the store's records were left as they were
  Loss loss;
};

// What an operator asks of the cluster as a whole. It belongs to one event loop.
class ClusterRequests {
 public:
  ClusterRequests(const Clock& clock, ShardClient& client, Duration timeout)
      : clock_(clock), client_(client), verifier_(clock, client, timeout) {}

  // `admin` must call back on this loop. Without one, only verify() works.
  void set_admin(ClusterAdmin* admin) { admin_ = admin; }

  // Null unless one was set.
  [[nodiscard]] const HealthMonitor* monitor() const { return monitor_; }
  void set_monitor(const HealthMonitor* monitor) { monitor_ = monitor; }

  // These answer once the change is recorded. The shards move afterwards.
  void drain(std::string name, Done<void> done);
  void undrain(std::string name, Done<void> done);
  void remove(std::string name, Done<void> done);

  // Of the shards from `first` on, and of `count` at most.
  void verify(ShardId first, std::uint32_t count, Done<std::vector<Comparison>> done);
  void recover(const RecoveryOptions& options, Done<Recovery> done);

  [[nodiscard]] Verifier& verifier() { return verifier_; }

  void on_view(SharedView view);
  void on_tick() { verifier_.on_tick(); }
  void begin_shutdown() { verifier_.begin_shutdown(); }

 private:
  void conclude(const ClusterView& view, const std::vector<NodeSurvey>& surveys,
                const RecoveryOptions& options, const Done<Recovery>& done);
  void release_old_members(const ClusterView& view, ClusterView next, const std::vector<ShardCopy>& copies,
                           const Done<Recovery>& done);

  // Asks each of nodes_to_survey() about each of `shards`.
  void survey_nodes(std::uint32_t shards, std::function<void(const std::vector<NodeSurvey>&)> done);

  const Clock& clock_;
  ShardClient& client_;
  ClusterAdmin* admin_ = nullptr;
  const HealthMonitor* monitor_ = nullptr;
  SharedView view_ = std::make_shared<const ClusterView>();
  Verifier verifier_;
};

}  // namespace bloomery
