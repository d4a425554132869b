#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "node/replication/replica.hpp"
#include "tests/node/replication/toy_machine.hpp"

namespace bloomery::node::script {

using Lines = std::vector<std::string>;
using Nodes = std::vector<NodeId>;

// What outlasts a crash.
struct MemoryDisk {
  std::optional<LogMeta> meta;
  std::map<LogIndex, EntryPtr> entries;
  std::vector<Record> checkpoint;
};

// Real replicas of one shard, with a clock, a network, disks and a store that move only when a script says
// so. It starts with node 1 leading nodes 1 to 3 in epoch 1, and entry 1 committed everywhere.
class Cluster final : private Clock {
 public:
  explicit Cluster(ReplicationOptions options = {}, NodeId nodes = 3);
  ~Cluster() override;
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  // Single steps. After each, the node acts on it, and what it sends or writes waits for a later step.
  void propose(NodeId leader, std::string_view letters, Reservation memory = {});
  Lines deliver(NodeId from, NodeId to);  // all that waits, and says what that was
  Lines drop(NodeId from, NodeId to);
  void sync(NodeId id);  // finishes its disk jobs
  void tick(NodeId id);
  void pass(Duration time) { now_ += time; }  // as if every process were paused

  // Takes every step that the faults allow, until none is left; run_for() also ticks.
  void settle();
  void run_for(Duration time);
  [[nodiscard]] bool run_until(const std::function<bool()>& done);  // false after a minute

  // Faults. A crash loses the disk jobs that were not finished.
  void cut(NodeId one, NodeId other) { cuts_.insert({{one, other}, {other, one}}); }
  void isolate(NodeId id);  // from its peers and the store
  void heal() { cuts_.clear(); }
  void crash(NodeId id);
  void start(NodeId id, bool stopped_cleanly = false);
  void set_target(Nodes target);
  void take_checkpoint(NodeId id);
  static constexpr NodeId store = 0;  // for cut()

  [[nodiscard]] Replica& replica(NodeId id);
  [[nodiscard]] ToyMachine& machine(NodeId id);
  [[nodiscard]] MemoryDisk& disk(NodeId id) { return disks_[id]; }
  [[nodiscard]] std::string applied(NodeId id) { return machine(id).letters(); }
  [[nodiscard]] bool serves(NodeId id);
  [[nodiscard]] const ShardRecord& record() const { return view_.records[0]; }  // in the store
  [[nodiscard]] const std::string& reports() const { return reports_; }         // of all nodes so far

 private:
  class Process;  // NOLINT(*-virtual-class-destructor): it is final

  [[nodiscard]] Instant now() const override { return now_; }
  [[nodiscard]] bool linked(NodeId one, NodeId other) const { return !cuts_.contains({one, other}); }
  void swap(Process& process, const Swap& swap);
  void publish_view();

  ReplicationOptions options_;
  Instant now_{1h};
  std::uint64_t starts_ = 0;
  ClusterView view_;
  std::set<std::pair<NodeId, NodeId>> cuts_;
  std::map<std::pair<NodeId, NodeId>, std::deque<Envelope>> in_flight_;
  std::map<NodeId, MemoryDisk> disks_;
  std::string reports_;
  std::map<NodeId, std::unique_ptr<Process>> running_;
};

}  // namespace bloomery::node::script
