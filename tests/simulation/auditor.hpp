#pragma once

#include <map>
#include <string>
#include <vector>

#include "node/serving/host.hpp"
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

 private:
  struct Watched {
    LogIndex commit = 0;
    LogIndex base = 0;
    LogIndex written = 0;
  };

  void on_write(ShardId shard, const node::job::WriteLog& write, Watched& watched);
  void count(const node::Message& message);
  void count(const Command& command);
  void count(const node::Diagnostic& line);

  World& world_;
  std::vector<std::vector<Epoch>> committed_;  // by shard and index; 0 where none was seen
  std::map<std::pair<ShardId, LogPosition>, std::string> entries_;  // encoded
  std::map<NodeId, std::vector<Watched>> watched_;
};

}  // namespace bloomery::sim
