#include "node/replication/backlog.hpp"

#include <utility>

#include "node/replication/core.hpp"

namespace bloomery::node {
namespace {

// An idle shard always takes a write of this part of the backlog, so that large writers cannot starve it.
constexpr std::uint64_t small_write_share = 64;

}  // namespace

void Backlog::weigh(const Core& core) {
  if (!core.has_data()) return charge_.set(0);
  const std::uint64_t bytes = core.log.bytes_after(core.applied());
  if (std::exchange(applied_, core.applied()) != core.applied() || bytes == 0) moved_at_ = core.context.awake;

  // A shard that is stuck takes no more entries, and must not hold up the others.
  const bool stuck = core.log.commit() > applied_
                         ? core.applying_stalled()
                         : core.context.since(moved_at_) >= timing::stuck && !core.log_stalled();
  charge_.set(stuck ? 0 : bytes);
}

bool Backlog::has_room(const Core& core, std::uint64_t bytes) {
  const Tuning& tuning = core.context.tuning;
  const std::uint64_t own = core.log.bytes_after(core.applied());
  const std::uint64_t all = core.context.memory.total(MemoryBudget::Tally::backlog);
  if (own + bytes <= tuning.backlog_bytes / small_write_share && own < tuning.unapplied_bytes) return true;
  return own < tuning.unapplied_bytes && all + bytes <= tuning.backlog_bytes;
}

bool Backlog::overflows(const ThreadContext& context) {
  return context.memory.total(MemoryBudget::Tally::backlog) > 2 * context.tuning.backlog_bytes;
}

}  // namespace bloomery::node
