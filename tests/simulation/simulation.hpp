#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/simulation/node_process.hpp"
#include "tests/simulation/router_process.hpp"

namespace bloomery::sim {

// A whole cluster in one thread: the production nodes and two routers, on a simulated network, disks, clocks
// and etcd. All that happens follows from the seed and the calls made on it. Nodes are numbered from 1.
class Simulation {
 public:
  struct Options {
    std::uint32_t nodes = 3;
    std::uint32_t replicas = 3;
    std::uint32_t shards = 4;
    std::uint64_t seed = 1;
    bool skewed_clocks = false;
    Duration request_timeout = 10s;
    node::Tuning tuning;
    std::uint64_t memory_bytes = 16 * limits::mib;  // of each node
    std::size_t loops = 1;
    std::size_t journal_bytes = 64 * limits::kib;  // of each file
    Duration purge_period = 1min;
    ProtocolVersion version = newest_version;  // of the founders, until they are upgraded
    std::uint64_t long_lease_percent = 0;  // of a node's starts, in which it leases as the first release did
    std::optional<Duration> replace_after;
    bool tracing = false;
  };

  static constexpr Duration forever = 1000h;

  explicit Simulation(const Options& options);

  World world;
  Network network;
  EtcdModel etcd;

  [[nodiscard]] const ClusterView& view() const { return *etcd.view(); }
  [[nodiscard]] NodeProcess& node(NodeId id) { return nodes_.at(id - 1); }
  [[nodiscard]] RouterProcess& router(std::size_t index) { return routers_.at(index); }
  [[nodiscard]] std::vector<NodeId> members() const;
  [[nodiscard]] std::vector<Process*> processes();

  // What an operator does. A node that is removed or replaced is first killed.
  NodeId join();
  void drain(NodeId id);
  void upgrade();  // every member, but without a restart
  void remove(NodeId id);
  NodeId replace(NodeId id);

  // Both ways, from all other processes and from etcd.
  void isolate(NodeId id, Duration length = forever);

  // For clients that only add: mostly Bloom filters, and tables too once every member knows them.
  [[nodiscard]] filter::KindId some_growing_kind();

  // Now and then, where partitions split at a small size, a goal like this one whose partitions will.
  [[nodiscard]] filter::Goal perhaps_splitting(filter::Goal goal, std::uint64_t percent);

  // A Bloom filter splits only if it has several pages, and few nodes would hold those.
  [[nodiscard]] bool splits_bloom_filters() const;
  [[nodiscard]] std::uint64_t split_bytes() const { return options_.tuning.split_bytes; }

  // For as long as the cluster runs.
  void watch_splits(SplitWatcher watcher) { auditor_.split_watchers.push_back(std::move(watcher)); }

  void expect_forks() { auditor_.expects_forks = true; }

  // Ends every fault, and starts the members that are down.
  void mend();

  // Sends one node a check, past the routers and the network. `done` is called only if it gives answers.
  void check_at(NodeId id, const Descriptor& filter, const std::string& key,
                std::function<void(filter::Answer)> done);

  // What is still wrong with the cluster, if anything: it is not healthy, replicas differ, or something is
  // left over.
  [[nodiscard]] std::optional<std::string> ailment();

  // Runs until there is no ailment, or throws a Violation that names it.
  void heal(Duration limit = 60s);

  // Runs `reads` on a healed cluster, where none may fail. But a read can be the first to meet a cold
  // filter's damage, and the failover may outlast it. Then the cluster must heal again, and all of `reads`
  // succeed.
  void read_at_rest(const std::function<void()>& reads);

  // For such a read. Throws a Violation, unless it is `unavailable` and damage was found since `reads` began.
  void on_failed_at_rest(const Error& error);

 private:
  NodeId add_node(const std::string& name);
  void set_clock(Process& process);

  [[nodiscard]] std::uint64_t damage_found() const;

  Options options_;
  std::uint64_t damage_before_reads_ = 0;
  bool must_read_again_ = false;
  Auditor auditor_;
  std::deque<NodeProcess> nodes_;
  std::deque<RouterProcess> routers_;
};

}  // namespace bloomery::sim
