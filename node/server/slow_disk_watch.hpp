#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "node/replication/slow_disk_detector.hpp"
#include "node/server/worker.hpp"

namespace bloomery::node {

// Feeds a node's SlowDiskDetector, and carries out what it decides (R30). It lives on the first worker's
// loop.
class SlowDiskWatch {
 public:
  using Workers = std::vector<std::unique_ptr<Worker>>;

  SlowDiskWatch(NodeId self, const Clock& clock, ConfigStore& store)
      : self_(self), clock_(clock), store_(store), detector_(self) {}

  void on_synced(Duration took);  // from any thread
  void on_report(const SyncReport& report) { detector_.on_report(report, clock_.now()); }
  void on_round(const Workers& workers);

 private:
  [[nodiscard]] std::optional<Duration> take_sync_time();
  void announce(const Workers& workers);

  NodeId self_;
  const Clock& clock_;
  ConfigStore& store_;
  SlowDiskDetector detector_;

  std::mutex mutex_;
  Duration syncing_{};  // in this round
  std::int64_t syncs_ = 0;
};

}  // namespace bloomery::node
