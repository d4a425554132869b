#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "common/cluster/absence.hpp"
#include "common/cluster/config_store.hpp"
#include "tests/simulation/network.hpp"

namespace bloomery::sim {

// A linearizable store of members and shard records. Its views reach each process late, but in order.
class EtcdModel {
 public:
  EtcdModel(World& world, Network& network, std::vector<Member> founders, std::uint32_t shards,
            std::uint32_t replicas);

  Duration longest_lag = 5ms;        // of a view
  std::uint64_t doubtful_swaps = 0;  // percent that time out, and land later or never
  Duration longest_mark_delay = 1s;
  bool takes_marks = true;
  std::function<void(const ShardRecord& before, const ShardRecord& after)> on_swapped;

  [[nodiscard]] const SharedView& view() const { return view_; }
  [[nodiscard]] bool reachable_by(const Process& process) const;

  // Gives the present view, and from now on tells `process` of newer ones.
  SharedView watch(Process& process);

  // They are one transaction: all land at the same moment or none does, and each is compared by itself.
  void swap(Process& from, std::vector<RecordSwap> swaps);

  // They land within a second, or later if the process is cut off and lives that long.
  void store_marks(Process& from, Marks marks);

  // A member takes the place of any that has its name.
  void put(const Member& member);
  void remove(NodeId node);
  void set_alive(NodeId node, bool alive);
  void set_absent(NodeId node, bool absent);
  void set_slow(NodeId node, bool slow);

  // As a restored backup would, and without telling anyone that something was lost.
  void overwrite(std::vector<ShardRecord> records);

  void freeze(Duration length) { frozen_until_ = world_.now() + length; }

 private:
  struct Watcher {
    Process* process = nullptr;
    std::uint64_t revision = 0;
  };
  struct Attempt {
    Process& from;
    std::vector<RecordSwap> swaps;
    Duration lost_at;
    bool answered = false;
  };

  void publish(ClusterView view);
  void offer(std::size_t watcher);
  void land(const std::shared_ptr<Attempt>& attempt);
  void land_marks(Process& from);
  [[nodiscard]] SwapResult compare_and_swap(const RecordSwap& swap);

  World& world_;
  Network& network_;
  SharedView view_;
  std::uint64_t revision_ = 0;
  std::vector<Watcher> watchers_;
  std::map<const Process*, Marks> unstored_;
  Duration frozen_until_{};
};

// One run of a node's connection to the model.
class EtcdClient final : public ConfigStore {
 public:
  EtcdClient(EtcdModel& etcd, Process& process, std::optional<Duration> replace_after);

  void subscribe(std::function<void(SharedView)> on_view) override;
  void swap(std::vector<RecordSwap> swaps) override;
  void store_marks(NodeId /*self*/, Marks marks) override { etcd_.store_marks(process_, std::move(marks)); }
  void announce_slow(NodeId self, bool slow) override { etcd_.set_slow(self, slow); }

  // The process passes on the views that reach it.
  void on_view(const SharedView& view);

 private:
  void watch_absences();

  EtcdModel& etcd_;
  Process& process_;
  std::vector<std::function<void(SharedView)>> subscribers_;
  SharedView view_;
  AbsenceWatch absences_;
};

}  // namespace bloomery::sim
