#pragma once

#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "common/cluster/config_store.hpp"
#include "node/server/platform.hpp"
#include "node/server/worker_metrics.hpp"
#include "node/serving/host.hpp"
#include "node/serving/node_frame.hpp"
#include "node/storage/disk/disk.hpp"

namespace bloomery::node {

// One event loop's shards, and the shell that carries out what their Host decides. Only for that loop's
// thread, or for any once the loop has stopped.
class Worker {
 public:
  // Takes a call that this node makes to itself.
  using CallSelf = std::function<void(Call, ReplyTo)>;

  // Sees each outbox before it is carried out.
  using OnStep = std::function<void(const Host&, const Outbox&)>;

  struct Parts {
    const Clock& clock;
    Loop& loop;
    ConfigStore& store;
    Disk& disk;
    MemoryBudget& memory;
    CallSelf call_self;
    OnStep on_step;  // if set
  };

  Worker(Parts parts, Host::Setup setup, ClusterId cluster, std::map<ShardId, RecoveredShard> shards);

  // Before the loop runs, for a shard that is still to be recovered. Calls to it wait for add_shard(), and
  // `on_asked` hears of each, and whether it is a ping.
  void expect(ShardId shard, std::function<void(bool)> on_asked) { expected_[shard] = {std::move(on_asked)}; }
  void add_shard(ShardId shard, RecoveredShard recovered);
  [[nodiscard]] bool expects(ShardId shard) const { return expected_.contains(shard); }

  // The shards start with the first view that shows their cluster. Until then they can only be inspected.
  void on_view(SharedView view);
  void on_call(Call call, ReplyTo reply_to);

  // Gives the host an event, if it has started. Its outbox is emptied once, after all events of this turn of
  // the loop.
  template <class Event>
  void tell(Event event) {
    if (!host_) return;
    event(*host_);
    schedule_outbox(*host_);
  }

  void send(const ClusterView& view, NodeId to, const NodeFrame& frame);

  [[nodiscard]] Loop& loop() const { return parts_.loop; }
  [[nodiscard]] const Host* host() const { return host_ ? &*host_ : nullptr; }  // null until it starts
  [[nodiscard]] bool still_needed() const { return host_ && host_->still_needed(); }
  [[nodiscard]] bool logs_are_complete() const {
    if (!host_) return setup_.stopped_cleanly;
    return host_->logs_are_complete() && (expected_.empty() || setup_.stopped_cleanly);
  }

 private:
  struct Expected {
    std::function<void(bool)> on_asked;
    std::vector<std::pair<Call, ReplyTo>> calls;
  };

  void schedule_outbox(Host& host);
  void carry_out(Outbox outbox, const ClusterView& view);
  void ask_store(const std::vector<Swap>& swaps);
  void on_reply(Reply reply);

  Parts parts_;
  Host::Setup setup_;
  ClusterId cluster_;
  std::map<ShardId, RecoveredShard> unstarted_;
  std::map<ShardId, Expected> expected_;
  WorkerMetrics metrics_;
  std::unique_ptr<Links> links_;
  std::optional<Host> host_;
  bool outbox_due_ = false;
};

}  // namespace bloomery::node
