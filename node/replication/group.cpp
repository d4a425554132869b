#include "node/replication/group.hpp"

namespace bloomery::node {

Group::Group(ReplicaContext& thread, ShardId id, const Log& log, const std::optional<LogMeta>& stored)
    : context(thread), shard(id), log_(log), record_(thread.view->records[id]), mark_(thread.view->mark(id)) {
  if (!stored) return;
  raise_mark(stored->mark);
  if (stored->record.newer_than(record_)) record_ = stored->record;
}

void Group::send(NodeId to, Message message) const {
  context.output.send(to, {shard, context.self, record_, std::move(message), mark()});
}

std::uint64_t Group::swap(ShardRecord next) const {
  next.version = record_.version + 1;
  context.output.swap({shard, context.next_serial(), record_, std::move(next)});
  return context.last_serial;
}

}  // namespace bloomery::node
