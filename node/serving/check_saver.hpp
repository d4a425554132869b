#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "node/state_machine/hosted_shard.hpp"

namespace bloomery::node {

// Writes the counts of checks of one thread's shards beside their checkpoints, and sends them to the other
// replicas. It does so in passes, which are the rarer the more there was to save. Nothing waits for it but a
// stop, and while the disk is short or the cluster's version is 1, it saves nothing.
class CheckSaver {
 public:
  CheckSaver(ThreadContext& context, ShardClient& client) : context_(context), client_(client) {}

  void add_shard(HostedShard& shard) { shards_.push_back({&shard}); }
  void on_tick();
  void on_written(std::uint64_t serial);

  // Before any filter that has just left memory can be asked for again.
  void save_evicted();

  // Begins the last pass, unless it has.
  void begin_stop();
  [[nodiscard]] bool busy() const { return pass_ || awaited_flush_; }

  // Takes the counts of another replica.
  static void take(HostedShard& shard, const std::vector<PartitionChecks>& partitions);

 private:
  struct Shard {
    HostedShard* hosted = nullptr;
    std::size_t left = 0;                 // of its unsaved partitions, in this pass
    std::vector<PartitionChecks> unsent;  // written here already
  };
  struct Pass {
    std::size_t next_shard = 0;
    std::size_t saved = 0;
  };

  void begin_pass();
  void advance(Pass& pass);
  void end_pass(std::size_t saved);
  void save(Shard& shard, const std::vector<PartitionChecks>& partitions);
  void send(Shard& shard);

  ThreadContext& context_;
  ShardClient& client_;
  std::vector<Shard> shards_;
  std::optional<Pass> pass_;
  std::optional<Instant> next_pass_at_;
  std::optional<std::uint64_t> awaited_flush_;
  bool stopping_ = false;
};

}  // namespace bloomery::node
