#pragma once

#include <memory>
#include <optional>

#include "node/serving/host.hpp"
#include "tests/simulation/auditor.hpp"
#include "tests/simulation/disk.hpp"
#include "tests/simulation/etcd_model.hpp"

namespace bloomery::sim {

// The shell around one node's Host, and its data directory.
class NodeProcess final : public Process {
 public:
  struct Surroundings {
    World& world;
    Network& network;
    EtcdModel& etcd;
    Auditor& auditor;
    node::Tuning tuning;
    std::uint64_t memory_bytes = 0;
  };

  NodeProcess(const Surroundings& around, NodeId id);

  [[nodiscard]] NodeId id() const { return id_; }
  [[nodiscard]] Disk& disk() { return disk_; }
  [[nodiscard]] const Disk& disk() const { return disk_; }
  [[nodiscard]] const node::Host* host() const { return host_.get(); }  // null unless it runs
  [[nodiscard]] const node::MemoryBudget& memory() const { return memory_; }
  [[nodiscard]] bool stopping() const { return stop_by_.has_value(); }

  // Waits for etcd if need be. Does nothing to a node that runs, or is no member.
  void start();
  void crash();  // not in mid-step
  void stop();   // as on SIGTERM

  // Has something else take all but `free` bytes of the memory for filters, or of all memory.
  void squeeze_memory(std::uint64_t free, bool replies_too);
  void relieve_memory() { ballast_.set(0); }

  // Bypasses the network.
  void call(Call call, node::ReplyTo reply_to);

  void pause_in_next_call(std::optional<Duration> length) { pause_in_call_ = length; }

  void on_frame(Process& from, node::NodeFrame frame) override;
  void on_closed(NodeId node) override { host_->on_closed(node); }
  void on_view(SharedView view) override { host_->on_view(std::move(view)); }

 private:
  void on_tick() override;
  void after_events() override;
  void flush();
  void finish_stop();

  Surroundings around_;
  NodeId id_;
  node::MemoryBudget memory_;
  node::MemoryBudget::Charge ballast_{memory_};
  Disk disk_;
  std::unique_ptr<node::Host> host_;
  bool stopped_cleanly_ = true;
  bool flush_posted_ = false;
  std::optional<Duration> stop_by_;
  std::optional<Duration> pause_in_call_;
};

}  // namespace bloomery::sim
