#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "common/metrics/families.hpp"
#include "node/storage/disk/threads.hpp"
#include "node/storage/scrub/scrubber.hpp"

namespace bloomery::node {

// Runs a Scrubber beside the disk's other threads, so that no job waits for it, and shows its progress.
class ScrubThread {
 public:
  ScrubThread(Scrubber::Parts parts, Threads& threads);
  ~ScrubThread() { stop(); }
  ScrubThread(const ScrubThread&) = delete;
  ScrubThread& operator=(const ScrubThread&) = delete;

  // No hook is called once it returns.
  void stop();

 private:
  std::optional<Duration> step();

  std::uint32_t shards_;
  Scrubber scrubber_;
  metrics::Counter bytes_{metrics::scrub_bytes};
  metrics::Gauge progress_{metrics::scrub_progress};
  metrics::Gauge finished_{metrics::scrub_finished};
  metrics::Gauge lasting_damage_;
  std::atomic<bool> stopping_ = false;
  std::unique_ptr<Thread> thread_;
};

}  // namespace bloomery::node
