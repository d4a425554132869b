#include "node/state_machine/backlog.hpp"

#include <utility>

namespace bloomery::node {
namespace {

// An idle shard always takes a write of this part of the backlog, so that large writers cannot starve it.
constexpr std::uint64_t small_write_share = 64;

// Until it is applied, a command is held both as bytes and decoded.
constexpr std::uint64_t copies_held = 2;

}  // namespace

void Backlog::update() {
  if (!machine_.loaded()) return charge_.set(0);
  const LogIndex applied = machine_.applied().index;
  const std::uint64_t bytes = log_.bytes_after(applied);
  if (std::exchange(applied_, applied) != applied || bytes == 0) moved_at_ = context_.time.awake();

  // A shard that is stuck takes no more entries, and must not hold up the others.
  const bool stuck = log_.commit() > applied_
                         ? machine_.stalled()
                         : context_.time.since(moved_at_) >= timing::stuck && !log_.stalled();
  charge_.set(stuck ? 0 : copies_held * bytes);
}

bool Backlog::has_room(std::uint64_t bytes) const {
  const Tuning& tuning = context_.tuning;
  const std::uint64_t own = log_.bytes_after(machine_.applied().index);
  const std::uint64_t all = context_.memory.total(MemoryBudget::Tally::backlog);
  if (copies_held * (own + bytes) <= tuning.backlog_bytes / small_write_share && own < tuning.unapplied_bytes)
    return true;
  // The new write is in memory once already. Counted twice, the largest batch would wait for an idle node.
  return own < tuning.unapplied_bytes && all + bytes <= tuning.backlog_bytes;
}

bool Backlog::overflows(const ThreadContext& context) {
  return context.memory.total(MemoryBudget::Tally::backlog) > 2 * context.tuning.backlog_bytes;
}

}  // namespace bloomery::node
