#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "node/replication/log.hpp"
#include "node/replication/replica_context.hpp"

namespace bloomery::node {

// The replicas of one shard as this node knows them, and its way to reach them. Every message carries the
// record and the mark.
class Group {
 public:
  Group(ReplicaContext& thread, ShardId id, const Log& log, const std::optional<LogMeta>& stored);

  ReplicaContext& context;
  const ShardId shard;

  [[nodiscard]] const ShardRecord& record() const { return record_; }  // the newest seen
  void set_record(ShardRecord newer) { record_ = std::move(newer); }
  [[nodiscard]] bool self_in_sync() const { return record_.includes(context.self); }

  // A replica that is leaving tells its peers that it stops, so they take over from it if they can.
  void set_leaving(bool leaving) { leaving_ = leaving; }
  [[nodiscard]] Condition condition() const {
    Condition mine = context.condition;
    mine.stopping = mine.stopping || leaving_;
    return mine;
  }

  // The nodes that should hold the shard.
  [[nodiscard]] const std::vector<NodeId>& target() const { return context.view->target[shard]; }
  [[nodiscard]] bool targets(NodeId node) const { return std::ranges::count(target(), node) > 0; }
  [[nodiscard]] std::string name_of(NodeId node) const { return context.view->name_of(node); }

  // The latest entry that anyone is known to have committed. No log that ends before it may lead (R17).
  [[nodiscard]] LogPosition mark() const { return std::max(mark_, log_.position_at(log_.commit())); }
  [[nodiscard]] bool log_ends_before_mark() const { return log_.last() < mark_; }
  void raise_mark(LogPosition mark) { mark_ = std::max(mark_, mark); }

  // The mark is above every entry before its epoch, so that only a recovery can lead the shard again.
  [[nodiscard]] bool fenced() const { return mark().epoch > 0 && mark().index == 0; }

  void send(NodeId to, Message message) const;

  // Asks the ConfigStore to replace the record. Gives the serial of the swap.
  [[nodiscard]] std::uint64_t swap(ShardRecord next) const;

  template <class... Args>
  void report(Severity severity, fmt::format_string<Args...> format, Args&&... args) const {
    context.output.report(shard, severity, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  const Log& log_;
  ShardRecord record_;
  LogPosition mark_;
  bool leaving_ = false;
};

}  // namespace bloomery::node
