#include "node/replication/checkpoints.hpp"

#include <algorithm>
#include <utility>

#include "node/replication/core.hpp"

namespace bloomery::node {
namespace {

constexpr std::size_t slices_per_turn = 4;

// A byte of checkpoint costs about as much as one of log. More log makes adds cheaper, and a start slower.
constexpr std::uint64_t log_per_page_byte = 2;

constexpr Duration longest_between_rounds = 1h;
constexpr Duration least_before_forgetting = 30s;

}  // namespace

// A round rewrites every changed page of the shard, however little was dropped.
bool Checkpoints::worth_reclaiming(const Core& core) {
  const ShardState& state = core.state();
  if (state.partitions().changes().removed.empty() || core.context.since(weighed_at_) < timing::reclaim)
    return false;
  weighed_at_ = core.context.awake;
  return replayed_drop_ || core.context.condition.shortage ||
         dropped_bytes_ >= Checkpointer::pending_bytes(state);
}

// Only a round takes a dropped filter's name and hashes out of the log and the checkpoint.
bool Checkpoints::time_to_forget(const Core& core) {
  if (!began_at_) began_at_ = core.context.awake;
  if (core.applied() <= latest_.position.index) return false;
  const bool replies_are_gone = may_name_dropped_ && core.state().catalog_replies().bytes() == 0;
  return core.context.since(*began_at_) >=
         (replies_are_gone ? least_before_forgetting : longest_between_rounds);
}

void Checkpoints::on_dropped(std::uint64_t bytes) {
  dropped_bytes_ += bytes;
  worthwhile_bytes_ = 0;
}

bool Checkpoints::due(const Core& core) {
  const ShardState& state = core.state();
  if (hurried_ || state.partitions().replies().need_round() || worth_reclaiming(core) || time_to_forget(core))
    return true;
  // Replies that have expired lie on the disk in vain, as the log does.
  const std::uint64_t logged =
      core.log.offset_at(core.applied()) - latest_.offset + state.partitions().changes().expired_bytes;
  if (logged < std::max<std::uint64_t>(worthwhile_bytes_, core.context.tuning.checkpoint_log_bytes))
    return false;
  // An imported page changes once, so waiting saves no write, and would only let the log grow.
  const std::uint64_t pending = Checkpointer::pending_bytes(state);
  worthwhile_bytes_ =
      log_per_page_byte * (pending - std::min(pending, state.partitions().changes().loaded_bytes));
  return logged >= worthwhile_bytes_;
}

void Checkpoints::advance(Core& core) {
  ThreadContext& context = core.context;
  ShardState& state = core.state();
  Checkpointer& checkpointer = core.checkpointer();
  if (!checkpointer.running()) {
    if (closing_write_ || context.checkpointing || !due(core)) return;
    context.checkpointing = core.shard;
    latest_ = {state.applied(), core.log.offset_at(core.applied())};
    weighed_at_ = context.awake;
    worthwhile_bytes_ = 0;
    dropped_bytes_ = 0;
    replayed_drop_ = false;
    hurried_ = false;
    began_at_ = context.awake;
    may_name_dropped_ = (may_name_dropped_ || !state.partitions().changes().removed.empty()) &&
                        state.catalog_replies().bytes() > 0;
    checkpointer.start(state);
  }
  for (std::size_t slices = 0; slices < slices_per_turn && checkpointer.running(); ++slices) {
    // A partition is begun only when the queue has room for most of it, as writes wait until it is captured.
    const bool was_holding = checkpointer.holds_state();
    if (context.queued_slices >
        (was_holding ? context.tuning.queued_slices : context.tuning.queued_slices / 8)) {
      if (was_holding && !stalled_at_) stalled_at_ = context.awake;
      return;
    }
    stalled_at_.reset();
    const std::uint64_t serial = core.write_pages(checkpointer.next_slice(state, context.tuning.slice_bytes));
    if (!checkpointer.running()) {
      closing_write_ = serial;
      context.checkpointing.reset();
    }
    if (was_holding && !checkpointer.holds_state()) return;
  }
}

bool Checkpoints::settled(Core& core) const { return !closing_write_ && !core.checkpointer().running(); }

void Checkpoints::on_written(Core& core, std::uint64_t serial) {
  if (closing_write_ != serial) return;
  closing_write_.reset();
  finished_.push_back(latest_);
  core.state().on_saved();
}

void Checkpoints::trim(Core& core, LogIndex keep_after, std::uint64_t spare_bytes) {
  for (; !finished_.empty(); finished_.pop_front()) {
    const Mark& mark = finished_.front();
    const std::uint64_t kept = core.log.offset_at(core.log.last().index) - mark.offset;
    if (mark.position.index > keep_after && kept <= spare_bytes + 2 * core.state().bytes_with_cold()) return;
    core.log.trim_through(mark.position);
  }
}

}  // namespace bloomery::node
