#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/metrics/families.hpp"
#include "node/server/recovery_queue.hpp"
#include "node/server/scrub_thread.hpp"
#include "node/server/slow_disk_watch.hpp"
#include "node/server/worker.hpp"
#include "node/storage/identity.hpp"

namespace bloomery::node {

// The shards of one data directory, dealt out to a platform's loops, and wired to the disk, the peers and the
// store. The server and the simulator both run it. Destroy it after the loops have stopped, and after the
// store has stopped calling back.
class Node {
 public:
  struct Parts {
    Platform platform;
    ConfigStore& store;
    Storage& storage;
    MemoryBudget& memory;
    Identity identity;  // which knows its cluster
    bool stopped_cleanly = false;
    std::function<DiskSpace()> measure_disk;    // from any thread
    std::function<void(std::string)> on_fatal;  // a write or a sync failed: the process must end (R16)
    Tuning tuning;
    Duration purge_period = Storage::purge_period;
    Scrubber::Bookmark scrub_bookmark;
    Worker::OnStep on_step;
  };

  // Sends a frame back on the connection that another came on. Any thread may call it.
  using Respond = std::function<void(std::string)>;

  // Blocks while it loads the shards, but begins none after the tuning's `longest_start`. Fails if the system
  // refuses the memory for that. For a shard that is loaded later, that is fatal.
  [[nodiscard]] static Result<std::unique_ptr<Node>> start(Parts parts);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // From any thread. `reply_to` runs later, on the shard's loop.
  void call(Call call, ReplyTo reply_to);

  // From any thread, for what a router or a peer has sent. False if it is malformed, or of a newer version.
  [[nodiscard]] bool on_frame(std::string_view bytes, Respond respond);

  // From any thread. Has other nodes take over what they can, and calls `done` once on a loop, when they have
  // or a few seconds have passed.
  void hand_over(std::function<void()> done);

  // Once the loops have stopped: finishes the disk's work. True if this may be recorded as a clean stop.
  [[nodiscard]] bool close();

  [[nodiscard]] Worker& worker_of(ShardId shard) const { return *workers_[shard % workers_.size()]; }

 private:
  explicit Node(Parts parts);

  [[nodiscard]] Result<void> load();
  void recover_later(std::deque<ShardId> shards);

  // Gives each worker the part of a message that is about its shards.
  template <class Gathered>
  void deal_out(Gathered gathered);

  void on_disk(std::vector<DiskResult> results);
  [[nodiscard]] DiskSpace measure_disk();
  void report_space();
  void start_scrub(Duration period);

  Parts parts_;
  metrics::Histogram sync_time_{metrics::sync_duration};  // the disk writes these three
  metrics::Gauge disk_free_{metrics::disk_free};
  metrics::Gauge disk_size_{metrics::disk_size};
  SlowDiskWatch slow_disk_{parts_.identity.node, parts_.platform.clock, parts_.store};
  Disk disk_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::optional<RecoveryQueue> late_;
  std::optional<ScrubThread> scrub_;
  bool short_of_space_ = false;  // as last reported, on the first loop
};

}  // namespace bloomery::node
