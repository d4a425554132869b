#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "common/cluster/client/shard_client.hpp"
#include "node/replication/idle_replicas.hpp"
#include "node/serving/check_saver.hpp"
#include "node/serving/leader_service.hpp"
#include "node/serving/replica_service.hpp"

namespace bloomery::node {

// The shards of one thread. Events go in, and take_outbox() says what to do; the server and the simulator
// both drive it. It has no socket, disk or thread inside, and its randomness comes from `seed`.
class Host final : private ShardTransport {
 public:
  struct Setup {
    NodeId self = 0;
    std::uint64_t seed = 0;
    bool stopped_cleanly = false;
    Tuning tuning;
  };

  // `view` is founded, and was read from the store after this process started: a replica that has lost its
  // own record must not follow a leader that was deposed.
  Host(const Setup& setup, const Clock& clock, MemoryBudget& memory, SharedView view,
       std::map<ShardId, RecoveredShard> shards);

  void add_shard(ShardId id, RecoveredShard recovered, bool stopped_cleanly);

  void on_call(Call call, ReplyTo reply_to);
  void on_message(const Envelope& envelope);
  void on_message(const Heartbeats& heartbeats);
  void on_message(const HeartbeatReplies& replies);
  void on_reply(Reply reply);
  void on_closed(NodeId node);
  void on_disk(DiskResult result);
  void on_suspicion(ShardId shard, std::string key) { shards_.at(shard)->on_suspicion(std::move(key)); }
  void on_swap(const Swap& swap, const SwapResult& result);
  void on_view(SharedView view);
  void on_tick(std::optional<DiskShortage> shortage);  // every timing::tick

  // Acts on the events so far. The more of them there were, the more one sync and one send carry.
  [[nodiscard]] Outbox take_outbox();

  // A slow node hands over what it leads, and asks to be left out of what it follows (R30).
  void set_slow(bool slow) { context_.condition.slow = slow; }

  // Has some shard sync its log, so that the disk can be timed while nothing is written.
  void probe_disk();

  // Saves its counts of checks, hands over what it leads, and asks to be left out of what it follows.
  void begin_stop();
  [[nodiscard]] bool still_needed() const;

  // Whether, with all log writes finished, the next start may take this for a clean stop.
  [[nodiscard]] bool logs_are_complete() const;

  [[nodiscard]] const ClusterView& view() const { return *context_.view; }
  [[nodiscard]] SplitCounts splits() const { return context_.splits; }
  [[nodiscard]] CacheCounts cache_counts() const { return context_.cache; }
  [[nodiscard]] RepairCounts repairs() const { return context_.repairs; }
  [[nodiscard]] const HostedShard& shard(ShardId id) const { return *shards_.at(id); }

  // Its replica then does not know of the latest leases.
  [[nodiscard]] bool is_idle(ShardId id) const { return shards_.at(id)->is_idle; }

 private:
  struct Shard : HostedShard {
    using HostedShard::HostedShard;

    std::optional<LeaderService> service;  // while it leads
    ReplicaService replica_service;
    LogPosition stored_mark;  // the last that went to the ConfigStore
    Instant ticked_at;
    bool ready = false;
    bool is_idle = false;  // otherwise it is in `awake_`
  };

  // It waits for take_outbox(), so that its blocks are loaded while the turn's other requests are read.
  struct WaitingCheck {
    Shard* shard = nullptr;
    Call call;
    ReplyTo reply_to;
  };

  void send(const Member& node, const Call& call) override;
  void hand_to_service(Shard& shard, Call&& call, ReplyTo&& reply_to);

  // Null for a shard of another thread. Otherwise it will be looked at by take_outbox().
  [[nodiscard]] Shard* mark_ready(ShardId id);
  void mark_ready(Shard& shard);
  void mark_those_that_called();
  void wake(Shard& shard);
  void wake_all();
  [[nodiscard]] bool reply_index_changed();
  [[nodiscard]] bool may_idle() const;
  [[nodiscard]] bool try_to_idle(Shard& shard, Instant now);
  void match_service_to_role(Shard& shard);
  void apply_and_flush(Shard& shard);
  void report_marks();
  void evict();

  Outbox out_;
  ThreadContext context_;
  ShardClient client_;
  std::map<ShardId, std::unique_ptr<Shard>> shards_;
  IdleReplicas idle_{context_};
  CheckSaver check_saver_{context_, client_};
  std::vector<Shard*> awake_;
  std::vector<Shard*> ready_;
  std::vector<WaitingCheck> checks_;
  std::pair<std::uint64_t, std::int64_t> reply_index_;  // its bytes and its owners
  bool ticked_ = false;                                 // since the outbox was last taken
  bool replied_ = false;                                // likewise
};

}  // namespace bloomery::node
