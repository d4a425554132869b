#pragma once

#include "node/serving/call_queues.hpp"
#include "node/serving/dispatcher.hpp"
#include "node/serving/scheduler.hpp"

namespace bloomery::node {

// Decides when each call that a shard's leader gets in one epoch is served. Each gets exactly one reply.
class LeaderService {
 public:
  LeaderService(HostedShard& shard, const Leader& leader, ShardClient& client)
      : shard_(shard), leader_(leader), client_(client) {}
  LeaderService(const LeaderService&) = delete;
  LeaderService& operator=(const LeaderService&) = delete;

  void on_call(Call call, ReplyTo reply_to) {
    receive({std::move(call), std::move(reply_to), shard_.context.time.awake()});
  }
  void on_tick();

  // Takes up whatever was waiting for a lease, for room in the log, for a fetch, or for other shards.
  void resume();

  // The epoch is over: all that wait get NotLeader. Touches the leader no more.
  void close();

  [[nodiscard]] bool awaits_other_shards() const {
    return !shard_.state().catalog().unfinished().empty() || !splits_.idle() || !divider_.idle();
  }

  // For how long it needs no tick, unless a call comes.
  [[nodiscard]] Duration idle_for() const {
    return waiting_.empty() && proposer_.idle() && !awaits_other_shards() ? scheduler_.idle_for()
                                                                          : Duration{};
  }

  [[nodiscard]] Epoch epoch() const { return epoch_; }
  [[nodiscard]] Proposer& proposer() { return proposer_; }
  [[nodiscard]] Dispatcher& dispatcher() { return dispatcher_; }

 private:
  [[nodiscard]] bool has_log_room(const Call& call) const;
  void receive(PendingCall pending);
  void receive_next_share();
  void serve(PendingCall& pending);
  void hold(WaitsFor wait, PendingCall& pending);

  HostedShard& shard_;
  const Leader& leader_;
  ShardClient& client_;
  Epoch epoch_ = shard_.record().epoch;
  Replier replier_{shard_, leader_};
  Proposer proposer_{shard_, leader_};
  SplitPlanner splits_{shard_, proposer_, client_};
  IntentDriver intents_{shard_, proposer_, client_, splits_};
  Divider divider_{shard_, leader_, proposer_, client_};
  Scheduler scheduler_{shard_, leader_, proposer_, client_};
  ManyAdder many_adder_{shard_, proposer_, replier_,
                        [this](PendingCall share) { hold(WaitsFor::turn, share); }};
  Dispatcher dispatcher_{shard_, leader_, replier_, proposer_, intents_, splits_, divider_, many_adder_};
  CallQueues waiting_{shard_.context.memory, shard_.context.tuning.backlog_bytes};
  std::optional<std::uint64_t> arrivals_seen_;  // of the fetcher
};

}  // namespace bloomery::node
