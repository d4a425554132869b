#pragma once

#include <memory>
#include <optional>

#include "node/serving/host.hpp"
#include "tests/simulation/auditor.hpp"
#include "tests/simulation/drive.hpp"
#include "tests/simulation/etcd_model.hpp"

namespace bloomery::sim {

// Runs the production Node on a simulated machine, as `bloomery node` does on a real one.
class NodeProcess final : public Process, private Network::Listener {
 public:
  struct Surroundings {
    World& world;
    Network& network;
    EtcdModel& etcd;
    Auditor& auditor;
    node::Tuning tuning;
    std::uint64_t memory_bytes = 0;
    std::size_t loops = 1;
    std::size_t journal_bytes = 0;
    Duration purge_period{};
    std::uint64_t long_lease_percent = 0;
    std::optional<Duration> replace_after;
  };

  NodeProcess(const Surroundings& around, NodeId id);
  ~NodeProcess() override;

  [[nodiscard]] NodeId id() const { return id_; }
  [[nodiscard]] Drive& disk() { return drive_; }
  [[nodiscard]] const node::MemoryBudget& memory() const { return memory_; }
  [[nodiscard]] bool stopping() const { return stopping_; }

  // The one that has this shard. Null unless the node runs, and has started that shard.
  [[nodiscard]] const node::Host* host(ShardId shard = 0) const;

  // The shard's checkpoint but for its pages, as it is now.
  [[nodiscard]] Result<std::vector<node::Record>> metadata(ShardId shard) const;

  // Waits for etcd and for disk space if need be. Does nothing to a node that runs, or is no member.
  void start();
  void kill();   // as on SIGKILL; not in mid-step
  void crash();  // and the power goes too
  void stop();   // as on SIGTERM

  // Has something else take all but `free` bytes of the memory for filters, or of all memory.
  void squeeze_memory(std::uint64_t free, bool replies_too);
  void relieve_memory() { ballast_.set(0); }

  // Bypasses the network.
  void call(Call call, node::ReplyTo reply_to);

  void pause_in_next_call(std::optional<Duration> length) { pause_in_call_ = length; }

  void on_view(SharedView view) override;

 private:
  struct Run;

  void on_frame(const Network::Arrival& arrival) override;
  void on_step(const node::Host& host, const node::Outbox& out);
  void finish_stop();

  // Once this run of the process is between two steps, unless it has ended by then.
  void between_steps(World::Action action);

  Surroundings around_;
  NodeId id_;
  node::MemoryBudget memory_;
  node::MemoryBudget::Charge ballast_{memory_};
  mutable Drive drive_;
  std::unique_ptr<Run> run_;
  bool stopping_ = false;
  std::optional<Duration> pause_in_call_;
};

}  // namespace bloomery::sim
