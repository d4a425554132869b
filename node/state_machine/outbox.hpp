#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/protocol/shard_call.hpp"
#include "node/replication/replica_context.hpp"
#include "node/storage/disk_job.hpp"

namespace bloomery::node {

using ReplyTo = std::function<void(Reply)>;

struct Diagnostic {
  Severity severity = Severity::debug;
  std::string text;
};

// What the shards of one thread have decided, for a shell to carry out.
struct Outbox final : ReplicaOutput {
  std::vector<std::pair<NodeId, Envelope>> messages;
  std::map<NodeId, Heartbeats> heartbeats;
  std::vector<std::pair<NodeId, HeartbeatReplies>> heartbeat_replies;
  std::vector<DiskJob> disk_jobs;
  std::vector<Swap> swaps;
  std::vector<std::pair<NodeId, Call>> calls;
  std::vector<std::pair<ReplyTo, Reply>> replies;
  std::vector<Diagnostic> diagnostics;
  Marks marks;              // that have risen, for the ConfigStore (R17)
  bool unfinished = false;  // long work has paused for other events, so take the next outbox soon

  void send(NodeId to, Envelope envelope) override { messages.emplace_back(to, std::move(envelope)); }
  void submit(ShardId shard, std::uint64_t serial, LogJob job) override {
    std::visit([&](auto& work) { disk_jobs.push_back({shard, serial, std::move(work)}); }, job);
  }
  void swap(Swap swap) override { swaps.push_back(std::move(swap)); }
  void report(ShardId shard, Severity severity, std::string text) override {
    diagnostics.push_back({severity, fmt::format("shard {}: {}", shard, text)});
  }
};

}  // namespace bloomery::node
