#pragma once

#include "node/replication/replica.hpp"
#include "node/state_machine/backlog.hpp"
#include "node/state_machine/filter_machine.hpp"
#include "node/state_machine/page_repair.hpp"
#include "node/storage/recovery.hpp"

namespace bloomery::node {

// One shard on this node: a replica, and the filters that it applies its log to. Each event goes to the one
// that it is for.
class HostedShard {
 public:
  HostedShard(ThreadContext& thread, ShardId shard, RecoveredShard recovered, bool stopped_cleanly)
      : context(thread),
        id(shard),
        machine(thread, shard, std::move(recovered.loaded), recovered.checkpoint),
        replica(thread, shard, machine, recovered, stopped_cleanly) {}

  ThreadContext& context;
  const ShardId id;
  FilterMachine machine;
  Replica replica;
  Backlog backlog{context, replica.log(), machine};

  // False if it is malformed, or of an earlier epoch.
  [[nodiscard]] bool on_message(const Envelope& envelope);
  void on_disk(DiskResult result);
  void on_tick();

  // The scrub suspects damage at this key. A job of the shard's own then reads it in turn with its writes.
  void on_suspicion(std::string key);

  // In place of Replica::flush().
  void flush();

  // In place of those of the Replica.
  [[nodiscard]] std::optional<IdleReplica> idle() const;
  void wake(const IdleReplica& idle);

  [[nodiscard]] const ShardRecord& record() const { return replica.group().record(); }
  [[nodiscard]] response::Report report() const;

  // Whether this node, or a follower that it leads and cannot do without, has no memory for more replies
  // (R14).
  [[nodiscard]] bool memory_exhausted() const {
    return context.memory.exhausted() ||
           (replica.leader() != nullptr && replica.leader()->follower_exhausted());
  }

  // These need the machine to be loaded.
  [[nodiscard]] const ShardState& state() const { return machine.state(); }
  [[nodiscard]] ShardState& state() { return machine.cache().shard.state; }

 private:
  void on_reserve(NodeId leader, const message::Reserve& reserve);

  PageRepair repair_{context, machine, replica};
};

}  // namespace bloomery::node
