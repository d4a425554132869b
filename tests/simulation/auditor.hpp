#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "node/serving/host.hpp"
#include "tests/simulation/split_step.hpp"
#include "tests/simulation/world.hpp"

namespace bloomery::sim {

// Looks inside every node after each of its steps: checks that the replicas agree, and counts the paths
// taken.
class Auditor {
 public:
  Auditor(World& world, std::uint32_t shards) : world_(world), committed_(shards) {}

  void on_start(NodeId node) { watched_[node].assign(committed_.size(), {}); }
  void on_step(NodeId node, const node::Host& host, const node::Outbox& out);
  void check_commits(NodeId node, ShardId shard, const node::Log& log);

  bool expects_forks = false;  // a story has more copies go back than the guarantee allows
  std::vector<SplitWatcher> split_watchers;

 private:
  struct Watched {
    LogIndex commit = 0;
    LogIndex base = 0;
    LogIndex written = 0;
  };

  void on_write(NodeId node, const node::HostedShard& shard, const node::job::WriteLog& write,
                Watched& watched);
  void follow_split(NodeId node, const node::HostedShard& shard, const Command& command);
  void count(const node::Message& message);
  void count(const Command& command);
  void count(const node::Diagnostic& line);

  World& world_;
  std::vector<std::vector<Epoch>> committed_;  // by shard and index; 0 where none was seen
  std::map<std::pair<ShardId, LogPosition>, std::string> entries_;  // encoded
  std::map<NodeId, std::vector<Watched>> watched_;
  std::set<FilterId> sealed_;                          // filters whose split has come so far
  std::set<std::pair<FilterId, std::size_t>> splits_;  // that have been counted
};

}  // namespace bloomery::sim
