#include "node/server/slow_disk_watch.hpp"

#include <spdlog/spdlog.h>

#include <utility>

namespace bloomery::node {

void SlowDiskWatch::on_synced(Duration took) {
  const std::scoped_lock lock{mutex_};
  syncing_ += took;
  ++syncs_;
}

std::optional<Duration> SlowDiskWatch::take_sync_time() {
  const std::scoped_lock lock{mutex_};
  if (syncs_ == 0) return std::nullopt;
  return std::exchange(syncing_, {}) / std::exchange(syncs_, 0);
}

void SlowDiskWatch::on_round(const Workers& workers) {
  Worker& first = *workers.front();
  const Host* host = first.host();
  if (host == nullptr) return;
  const Instant now = clock_.now();
  const ClusterView& view = host->view();
  const bool was_slow = detector_.slow();
  const SlowDiskDetector::Actions actions = detector_.on_round(take_sync_time(), view, now);
  for (const NodeId peer : view.alive) {
    if (actions.report && peer != self_) first.send(view, peer, *actions.report);
  }
  if (actions.probe) first.tell([](Host& own) { own.probe_disk(); });
  if (detector_.slow() != was_slow) announce(workers);
}

void SlowDiskWatch::announce(const Workers& workers) {
  const bool slow = detector_.slow();
  if (slow) {
    spdlog::warn(
        "the disk is slow: a sync takes {} ms, and much less on other nodes; handing over, and leaving the "
        "in-sync sets for {} s or more",
        detector_.sync_time() / 1ms, detector_.wait() / 1s);
  } else {
    spdlog::info(
        "the disk is no longer much slower than those of other nodes; returning to the in-sync sets");
  }
  store_.announce_slow(self_, slow);
  for (const auto& worker : workers) {
    worker->loop().post(
        [&worker = *worker, slow] { worker.tell([slow](Host& host) { host.set_slow(slow); }); });
  }
}

}  // namespace bloomery::node
