#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "node/serving/host.hpp"
#include "node/storage/storage.hpp"
#include "tests/node/storage/memory_database.hpp"

namespace bloomery::test {

// The real Hosts of a cluster of one shard, on disks in memory. Time moves only in run_for(); all else
// happens at once, but for what a script holds back.
class Hosts final : public Clock {
 public:
  struct Setup {
    ShardRecord record{0, 0, 1, {1}};
    std::uint32_t nodes = 1;  // numbered from 1
    std::uint64_t memory = 64 * limits::mib;
    node::Tuning tuning;
  };

  // Empty until the call is answered. A second answer fails the test.
  using Awaited = std::shared_ptr<std::optional<Reply>>;

  explicit Hosts(const Setup& setup);

  [[nodiscard]] Instant now() const override { return now_; }
  [[nodiscard]] Awaited send(NodeId to, Request request, Ticket ticket = {});
  void run_for(Duration span);

  // Passes on what is no longer held back.
  void settle();

  // Moves the clock without a tick, as when the processes are held up.
  void pause(Duration span) { now_ += span; }

  // Stores the record, as a node's swap would.
  void publish(const ShardRecord& record);

  [[nodiscard]] node::Database& pages(NodeId id) { return machines_.at(id).pages; }
  [[nodiscard]] const node::MemoryBudget& memory(NodeId id) const { return machines_.at(id).memory; }

  std::set<NodeId> cut_off;  // from other nodes and from the store
  std::set<NodeId> slow_disks;
  std::optional<node::DiskShortage> shortage;

 private:
  struct Machine {
    explicit Machine(std::uint64_t limit) : memory(limit) {}

    node::MemoryBudget memory;
    MemoryDatabase log;
    MemoryDatabase pages;
    node::Storage storage{log, pages};
    std::vector<node::DiskJob> jobs;
    std::optional<node::Host> host;
  };

  // False if there was nothing to do.
  bool step(NodeId id, Machine& machine);
  void show_view();

  Instant now_{1h};
  ClusterView view_;
  std::map<NodeId, Machine> machines_;
};

}  // namespace bloomery::test
